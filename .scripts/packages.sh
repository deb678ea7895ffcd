#!/bin/sh
# The Debian packages that the project needs, by purpose.
#   packages.sh check-build       name what a build lacks; installs nothing
#   packages.sh install GROUP...  name and install what is missing
set -eu

# Each library, after the header that shows it to be there on any distribution.
LIBRARIES='intel-pt.h:libipt-dev libelf.h:libelf-dev elfutils/libdw.h:libdw-dev
capstone/capstone.h:libcapstone-dev Zydis/Zydis.h:libzydis-dev linux/perf_event.h:linux-libc-dev
jansson.h:libjansson-dev xxhash.h:libxxhash-dev'

packages_of() {
    case $1 in
    build)
        echo gcc make binutils libc6-dev
        for library in $LIBRARIES; do echo "${library#*:}"; done
        ;;
    test)
        echo libcmocka-dev clang libclang-rt-dev g++ jq flvmeta libtiff-tools libxml2-utils
        echo graphviz golang-go rustc
        echo afl++ gnuplot-nox tmux procps gdb iproute2
        echo musl-tools valgrind
        echo chromium zsh groff-base
        command -v ld.gold >/dev/null || echo binutils-gold # apart from binutils since Debian 13
        ;;
    stock) # the programs of tests/stock
        echo perl python3-minimal mawk lua5.4 luajit tcl8.6 bc jq sqlite3 bzip2 xz-utils zstd lz4 \
            brotli zip unzip libjpeg-turbo-progs pngcheck netpbm giflib-tools libtiff-tools exiv2 \
            webp poppler-utils libxml2-utils xsltproc groff-base file nasm flvmeta ripgrep gron \
            openssl
        ;;
    bench) echo gdb 7zip ;;
    guest) echo qemu-system-x86 cpio kmod xz-utils mount ;;
    package) echo dpkg-dev man-db ;;
    cluster) echo slurm-wlm munge iproute2 ;;
    lint) echo clang-format clang-tidy shellcheck ;;
    *)
        echo "packages.sh: no group is called '$1'" >&2
        exit 1
        ;;
    esac
}

check_build() {
    missing=
    if ! ${CC:-cc} --version >/dev/null 2>&1; then
        missing=" $(packages_of build | xargs)"
    else
        for library in $LIBRARIES; do
            printf '#if !__has_include(<%s>)\n#error\n#endif\n' "${library%:*}" |
                ${CC:-cc} -E -x c - >/dev/null 2>&1 || missing="$missing ${library#*:}"
        done
    fi
    [ -z "$missing" ] && return
    echo "error: the build needs packages that are not installed; on Debian, run" >&2
    echo "  sudo apt-get install$missing" >&2
    exit 1
}

install_groups() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so no package is installed. See the list in $0." >&2
        return
    fi
    missing=
    for group in "$@"; do
        wanted=$(packages_of "$group")
        for package in $wanted; do
            dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
                missing="$missing $package"
        done
    done
    [ -z "$missing" ] && return
    echo "Installing the Debian packages that are missing:$missing"
    sudo=
    if [ "$(id -u)" -ne 0 ]; then
        if ! command -v sudo >/dev/null; then
            echo "error: installing packages needs root, and there is no sudo; as root, run" >&2
            echo "  apt-get update && apt-get install$missing" >&2
            exit 1
        fi
        sudo=sudo
    fi
    $sudo apt-get update -qq
    # shellcheck disable=SC2086 # a list of words
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

case ${1:-} in
check-build) check_build ;;
install)
    shift
    install_groups "$@"
    ;;
*)
    echo "usage: $0 check-build | install GROUP..." >&2
    exit 1
    ;;
esac
