#!/usr/bin/env bash
# Builds a release for this machine's processor: an archive of static binaries, and its checksum.
# Usage: scripts/release.sh [FOLDER], where FOLDER is target/dist by default.
set -euo pipefail

out=$(realpath --canonicalize-missing "${1:-$(dirname "${BASH_SOURCE[0]}")/../target/dist}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
target=$(rustc --version --verbose | sed -n 's/^host: //p')

die() {
    echo "release: $*" >&2
    exit 1
}

# Naming the target keeps these flags away from build scripts and macros, which cannot be static.
RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --workspace --target "$target" \
    --bin slipway --bin slipway-worker --bin slipway-collector
built=${CARGO_TARGET_DIR:-target}/$target/release
version=$("$built/slipway" --version | cut -d ' ' -f 2)
grep -q "^## $version\$" CHANGELOG.md || die "CHANGELOG.md has no section for $version"

name=slipway-$version-${target%%-*}-linux
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir -p "$staging/$name/bin" "$out"
for pair in slipway:producer slipway-worker:worker slipway-collector:collector; do
    binary=${pair%:*}
    if readelf --dynamic "$built/$binary" | grep -q NEEDED; then die "$binary is not static"; fi
    cp "$built/$binary" "$staging/$name/bin/"
    ln -s "$binary" "$staging/$name/bin/${pair#*:}"
done
git ls-files -z README.md CHANGELOG.md LICENSE NOTICE docs examples | xargs -0 cp --parents -t "$staging/$name"
(cd "$staging/$name" && sha256sum bin/slipway* >SHA256SUMS)

# The same commit gives the same archive, whoever packs it.
tar --create --directory "$staging" --sort=name --owner=0 --group=0 --numeric-owner \
    --mtime="@$(git log -1 --format=%ct)" "$name" | gzip --no-name >"$out/$name.tar.gz"
(cd "$out" && sha256sum slipway-*.tar.gz >SHA256SUMS)
echo "$out/$name.tar.gz"
