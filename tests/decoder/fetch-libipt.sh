#!/bin/sh
# fetch-libipt.sh SUITE
# Prints a folder that holds libipt.so.2 from that suite of Debian, such as trixie. The package is
# downloaded once and unpacked there; the machine's own packages and lists stay as they are.
set -eu
suite=$1
folder=${XDG_CACHE_HOME:-$HOME/.cache}/ptortoise-libipt/$suite

if [ ! -e "$folder/libipt.so.2" ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    if [ -z "$mirror" ]; then
        echo "error: apt knows no mirror of Debian; run \`sudo apt-get update\` on Debian" >&2
        exit 1
    fi
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
        >"$work/sources.list"
    mkdir -p "$work/lists/partial" "$folder"
    set -- -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Acquire::Languages=none \
        -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false \
        -o APT::Sandbox::User="$(id -un)"
    (cd "$work" && apt-get "$@" update && apt-get "$@" download libipt2) >&2
    dpkg-deb -x "$work"/libipt2_*.deb "$work/files"
    cp -L "$work"/files/usr/lib/*/libipt.so.2 "$folder"
fi
echo "$folder"
