#!/usr/bin/env bash
# Makes the tasks' base image available to the tests: the real one, or with no registry a stand-in.
set -euo pipefail

image=python:3.11-slim
# Bookworm's own Python is 3.11.
suite=bookworm
packages=(
    python3 python3-dev python3-pip python3-venv python-is-python3
    # A task's Dockerfile skips apt when it finds all of these.
    build-essential ca-certificates curl git procps tmux
)
bundle=/etc/ssl/host-ca-bundle.crt

say() { echo "base-image: $*" >&2; }
die() { say "$@"; exit 1; }

host_bundle() {
    local path
    for path in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
        if [[ -s $path ]]; then
            echo "$path"
            return
        fi
    done
    die "found no CA bundle; set SSL_CERT_FILE to this machine's"
}

# Prints nothing on other systems, which leaves mmdebstrap its default.
host_mirror() {
    # shellcheck disable=SC2016 # apt expands the field.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' "Codename: $suite" 2>/dev/null |
        sort -u | sed -n 1p || true
}

build_stand_in() {
    local certificates mirror
    command -v mmdebstrap >/dev/null || die "install mmdebstrap, or load $image into Docker, and run again"
    certificates=$(host_bundle)
    mirror=$(host_mirror)
    # Through a file, so that a failed build is never imported in part.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    # The real image lets pip install beside its Python, so Debian's marker against that goes.
    # It also has a Python in /usr/local/bin, where other generators' tasks look for it.
    # shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
    mmdebstrap --quiet --variant=apt --include="${packages[*]}" \
        --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='path-exclude=/usr/share/man/*' \
        --customize-hook='rm "$1"/usr/lib/python3.11/EXTERNALLY-MANAGED' \
        --customize-hook='ln -s /usr/bin/python3 "$1"/usr/local/bin/python' \
        --customize-hook="upload ${certificates@Q} $bundle" \
        --customize-hook='chmod 644 "$1"'"$bundle" \
        "$suite" "$scratch/root.tar" ${mirror:+"$mirror"}
    docker import \
        --change 'ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8' \
        --change "ENV SSL_CERT_FILE=$bundle PIP_CERT=$bundle" \
        --change 'CMD ["python3"]' \
        --change 'LABEL slipway.stand-in=true' \
        "$scratch/root.tar" "$image" >/dev/null
}

if docker image inspect "$image" >/dev/null 2>&1; then exit; fi
docker version >/dev/null 2>&1 ||
    die "no Docker engine answers. Install and start Docker, or set DOCKER_HOST," \
        "until \`docker version\` works for this user"
if timeout 120 docker pull --quiet "$image" >/dev/null; then exit; fi
say "could not pull $image; building a stand-in under that name (undo: docker rmi $image)"
build_stand_in
