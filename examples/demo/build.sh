#!/usr/bin/env bash
# Builds one of the demo's git repositories at DEST. The commit ids are the same on every machine.
set -euo pipefail

if (($# > 2)) || [[ -z ${1:-} || ${2:-typescript} != typescript ]]; then
    echo "usage: $0 DEST [typescript]" >&2
    exit 2
fi
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/${2:-}
dest=$(realpath -m -- "$1")
marker=.git/slipway-demo

if [[ -e $dest && ! -f $dest/$marker ]]; then
    echo "$dest exists and was not built by this script; choose another path" >&2
    exit 1
fi

# Built beside DEST and then renamed, so that a failure leaves no half-built repository.
mkdir -p "$(dirname "$dest")"
scratch=$(mktemp -d "$dest.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# The user's settings, hooks and ignore rules would change the commits.
unset "${!GIT_@}" XDG_CONFIG_HOME
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1
export GIT_AUTHOR_NAME="Slipway Demo" GIT_AUTHOR_EMAIL=demo@example.invalid
export GIT_COMMITTER_NAME=$GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL=$GIT_AUTHOR_EMAIL

# set_clock DAY HOUR, in March 2025.
set_clock() {
    GIT_AUTHOR_DATE=$(printf '2025-03-%02dT%02d:00:00+0000' "$1" "$2")
    export GIT_AUTHOR_DATE GIT_COMMITTER_DATE=$GIT_AUTHOR_DATE
}

# pull N BRANCH merge|squash: lands pulls/N-BRANCH on main as GitHub would.
pull() {
    local number=$1 branch=$2 method=$3
    local folder=$here/pulls/$number-$branch head=refs/pull/$number/head title
    title=$(head -n 1 "$folder/message.txt")

    set_clock $((number + 1)) 9
    git checkout --quiet --detach main
    cp -R "$folder/files/." .
    git add --all
    git commit --quiet --file "$folder/message.txt"
    git update-ref "$head" HEAD

    set_clock $((number + 1)) 15
    git checkout --quiet main
    if [[ $method == merge ]]; then
        git merge --quiet --no-ff -m "Merge pull request #$number from demo/$branch" -m "$title" "$head"
    else
        git merge --squash "$head" >/dev/null
        sed "1s/\$/ (#$number)/" "$folder/message.txt" | git commit --quiet --file -
    fi
}

git init --quiet --template= --initial-branch=main "$scratch/repo"
cd "$scratch/repo"
git config core.fileMode false
touch "$marker"

set_clock 1 9
cp -R "$here/base/." .
git add --all
if (($# == 2)); then
    git commit --quiet -m "Start tideline"
    pull 1 past-midnight squash
    pull 2 feet squash
else
    git commit --quiet -m "Start quayside"
    pull 1 compound-durations merge
    pull 2 readme-examples squash
    pull 3 nested-slots squash
    pull 4 clearer-error merge
    pull 5 truncate-labels merge
    pull 6 simplify-overlaps squash
    pull 7 accented-slugs squash
    pull 8 distances merge
fi

# Drops any caches that were copied along with the files.
git clean --quiet -dfx
rm -rf "$dest"
mv "$scratch/repo" "$dest"
