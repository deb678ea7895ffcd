#!/bin/sh
# make-tree.sh TREE PROGRAM PLUGIN: lays out the tree of a system that differs from this one in the
# name of its loader, and whose links are absolute.
set -eu
tree=$1
rm -rf "$tree"
mkdir -p "$tree/lib64" "$tree/usr/lib" "$tree/bin" "$tree/etc" "$tree/opt/plugins"
cp -L /lib64/ld-linux-x86-64.so.2 "$tree/lib64"
ln -s /lib64/ld-linux-x86-64.so.2 "$tree/lib64/ld-other.so.2"
libc=$(ldd /bin/sh | grep -o '/.*/libc.so.6')
cp -L "$libc" "${libc%/*}/libdl.so.2" "$tree/usr/lib"
cp "$2" "$tree/opt/tenant"
ln -s /opt/tenant "$tree/bin/alias"
cp "$3" "$tree/opt/plugins"
printf 'from the tree' >"$tree/etc/tenant.conf"
