#!/bin/sh
# Prints a folder that holds Debian's current kernel: vmlinuz, overlay.ko, headers, and the source of its PT
# driver. The packages are downloaded once and unpacked there; none is installed.
set -eu
cache=${PTORTOISE_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ptortoise-guest}

depends() {
    apt-cache depends "$1" 2>/dev/null | sed -n "s/^ *Depends: \($2.*\)/\1/p" | head -n 1
}

find_packages() {
    image=$(depends linux-image-cloud-amd64 linux-image-)
    [ -n "$image" ] || return 1
    headers=linux-headers-${image#linux-image-}
    version=$(apt-cache show --no-all-versions "$image" | sed -n 's/^Version: //p')
    source=linux-source-$(echo "$version" | cut -d . -f 1,2)
    kernel=$cache/$version
}

# Each step is checked, because `set -e` does not hold in a function that is a condition.
download() {
    find_packages || return 1
    [ -f "$kernel/overlay.ko" ] && return
    echo "Downloading $image with its headers and source into $cache (about 180 MB)" >&2
    (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$image" "$headers" \
        "$(depends "$headers" linux-headers-)" "$(depends "$headers" linux-kbuild-)" \
        "$source=$version" >&2)
}

unpack() {
    cd "$work"
    for package in linux-headers-*.deb linux-kbuild-*.deb; do dpkg-deb -x "$package" .; done
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards '*/overlay.ko' >overlay.ko
    mkdir driver
    dpkg-deb -x linux-source-*.deb source
    tar -xJf "source/usr/src/$source.tar.xz" -C driver --strip-components=4 --occurrence \
        "$source/arch/x86/events/intel/pt.c" "$source/arch/x86/events/intel/pt.h"
    # The driver needs nothing from this private header that the model does not replace.
    : >driver/perf_event.h
    sed -i "s| /usr/src/| $kernel/usr/src/|" "usr/src/$headers/Makefile"
    ln -s "usr/src/$headers" headers
    rm -r source ./*.deb
    chmod 755 .
    rm -rf "$kernel"
    mv -T "$work" "$kernel"
}

if ! command -v apt-get >/dev/null; then
    echo "error: the guest runs Debian's kernel, which is fetched with apt; run this on Debian" >&2
    exit 1
fi
mkdir -p "$cache"
work=$(mktemp -d "$cache/partial.XXXXXX")
trap 'rm -rf "$work"' EXIT

# Debian drops old kernels from its archive, so stale package lists are the likely cause of failure.
if ! download && ! { [ "$(id -u)" -eq 0 ] && apt-get update -qq >&2 && download; }; then
    echo "error: cannot download linux-image-cloud-amd64; run \`sudo apt-get update\` and retry" >&2
    exit 1
fi
[ -f "$kernel/overlay.ko" ] || unpack
echo "$kernel"
