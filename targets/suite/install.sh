#!/bin/sh
# install.sh DIR: puts the evaluation's programs, and seeds for them, into DIR. They are old
# versions with known bugs: give them no file but a fuzzer's. What is there already is kept.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

fail() {
    echo "error: $1" >&2
    shift
    printf '  %s\n' "$@" >&2
    exit 1
}

# install_old PACKAGE=VERSION [OTHER...]
install_old() {
    prefix=$suite/${1%=*}
    [ -e "$prefix/.complete" ] && return
    command -v micromamba >/dev/null ||
        fail "the old version $1 needs micromamba" \
            "it is one file and needs no root: unpack bin/micromamba from conda-forge's package" \
            "of that name into a folder on PATH, and run this again"
    echo "Installing from conda-forge: $1"
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" ||
        fail "micromamba could not install it" "check that it reaches conda-forge"
    touch "$prefix/.complete"
}

[ $# -eq 1 ] || fail "no folder is named" "usage: $0 DIR"
mkdir -p "$1"
suite=$(cd "$1" && pwd)
# Each apart, as they need different versions of one another.
for package in jasper=1.900.1 libtiff=4.0.6 openjpeg=2.1.0 libarchive=3.3.2; do
    install_old $package
done
install_old libsndfile=1.0.28 libflac=1.3
rm -rf "$suite/seeds"
PATH=$suite/libtiff/bin:$suite/jasper/bin:$suite/openjpeg/bin:$suite/libarchive/bin:$PATH
PATH=$suite/libsndfile/bin:$PATH "$here/seeds.sh" "$suite/seeds"
echo "The suite is in $1."
