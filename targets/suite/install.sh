#!/bin/sh
# install.sh DIR: puts the evaluation's programs, and seeds for them, into DIR. Several are old
# versions with known bugs: give them no file but a fuzzer's. What is there already is kept.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
CATDOC_TARBALL=catdoc_0.95.orig.tar.gz
CATDOC_SHA256=0d6ef66ff18d93915e62d77845194ba92bf49b60305c51f866a6f55421e37a79

fail() {
    echo "error: $1" >&2
    shift
    printf '  %s\n' "$@" >&2
    exit 1
}

# install_old FOLDER PACKAGE...
install_old() {
    prefix=$suite/$1
    shift
    [ -e "$prefix/.complete" ] && return
    command -v micromamba >/dev/null ||
        fail "the old versions ($*) need micromamba" \
            "it is one file and needs no root: unpack bin/micromamba from conda-forge's package" \
            "of that name into a folder on PATH, and run this again"
    echo "Installing from conda-forge: $*"
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" ||
        fail "micromamba could not install them" "check that it reaches conda-forge"
    touch "$prefix/.complete"
}

# With lists of its own, from the machine's mirrors, so that apt's settings stay as they are.
fetch_catdoc() {
    mkdir -p lists/partial cache none
    # shellcheck disable=SC2016 # apt's own variables
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
        'Label: Debian' 'Component: main' | sort -u >sources.list
    set -- -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/none" \
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache"
    apt-get "$@" update && apt-get "$@" source --download-only catdoc
}

# Debian's build has the bugs fixed. Its package lends the character sets, so that this build
# holds no path of ours and is the same on every machine.
build_catdoc() (
    [ -x "$suite/catdoc" ] && return
    echo "Building catdoc 0.95 from the upstream tarball that Debian keeps"
    work=$suite/catdoc-build
    mkdir -p "$work"
    cd "$work"
    [ -e $CATDOC_TARBALL ] || fetch_catdoc >log 2>&1 || true
    echo "$CATDOC_SHA256  $CATDOC_TARBALL" | sha256sum -c --status 2>/dev/null ||
        fail "apt did not deliver the expected $CATDOC_TARBALL; see $work/log" \
            "run apt-get update, or put Debian's file of that name into $work"
    tar -xf $CATDOC_TARBALL
    cd catdoc-0.95
    { CFLAGS='-O2 -std=gnu89 -fcommon' ./configure --prefix=/usr --disable-wordview &&
        MAKEFLAGS='' make -C src catdoc; } >../log 2>&1 ||
        fail "catdoc did not build" "see $work/log"
    mv src/catdoc "$suite/catdoc"
    rm -rf "$work"
)

[ $# -eq 1 ] || fail "no folder is named" "usage: $0 DIR"
mkdir -p "$1"
suite=$(cd "$1" && pwd)
install_old conda libtiff=4.0.9 nasm=2.13.02 giflib=5.1.2 binutils_impl_linux-64=2.31.1
# Each apart, as they need different versions of one another.
for package in jasper=1.900.1 libtiff=4.0.6 openjpeg=2.1.0 libarchive=3.3.2 poppler=0.52.0; do
    install_old "${package%=*}" $package
done
"$here/../../.scripts/packages.sh" install suite
build_catdoc
rm -rf "$suite/seeds"
PATH=$suite/conda/bin:$PATH "$here/seeds.sh" "$suite/seeds"
PATH=$suite/libtiff/bin:$suite/jasper/bin:$suite/openjpeg/bin:$suite/libarchive/bin:$PATH \
    "$here/bug-seeds.sh" "$suite/seeds"
echo "The suite is in $1."
