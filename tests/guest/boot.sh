#!/bin/sh
# boot.sh KERNEL_FOLDER MODEL COMMAND FILE...
# Runs a shell command in the guest, on CPU 1 and with the model loaded. Fails if the command does,
# or if the kernel complains.
#
# The guest has no network and no disk. It gets the FILEs, which may be folders, with the libraries
# that they need; relative paths are valid there too.
set -eu
kernel=$1 model=$2 command=$3
shift 3
TOOLS='sh cat chmod cp diff dmesg grep insmod ls mkdir mktemp mount prlimit readelf rm sed setpriv
sleep stty tail taskset timeout env tr find wc'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root/checkout" "$root/bin" "$root/dev" "$root/proc" "$root/sys" "$root/tmp"

for tool in $TOOLS; do cp -L "$(PATH=/usr/bin:/bin:/usr/sbin:/sbin which "$tool")" "$root/bin"; done
for file in "$@"; do
    case $file in
    /*) cp -RL --parents "$file" "$root" ;;
    *) cp -R --parents "$file" "$root/checkout" ;;
    esac
done
# glibc opens libgcc_s when a thread exits early, so ldd does not always show it.
{
    find "$root" -type f -exec ldd {} + 2>/dev/null | sed -n 's|^\t[^/]*\(/.*\) (0x.*|\1|p'
    echo /lib/x86_64-linux-gnu/libgcc_s.so.1
} | grep -v "^$root" | sort -u | xargs -d '\n' cp -L --parents -t "$root"
cp "$model" "$root/ptmodel.ko"
cp "$kernel/overlay.ko" "$root"
cp "$(dirname "$0")/init.sh" "$root/init"
printf '%s\n' "$command" >"$root/command"
chmod -R a+rX "$root"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

# The last three keep a boot on a busy host from timing its own devices out.
options='console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable cryptomgr.notests'

has_booted() { grep -q '^guest: Linux' "$work/log"; }

end_stuck_boot() {
    for _ in $(seq 90); do
        sleep 1
        if has_booted || [ -e "$work/ended" ]; then return; fi
    done
    kill "$(cat "$work/pid")"
}

# Now and then QEMU's two CPUs spin for ever before the kernel has printed a line. That says nothing
# about the command, which has not begun; one that has is never repeated.
for attempt in 1 2 3; do
    rm -f "$work/ended"
    : >"$work/log"
    end_stuck_boot &
    # A Skylake by name, so that libipt's errata apply. Without ERMS, libc avoids the string
    # instructions that would trap once for every byte. The kernel and the command have a serial
    # port each: on one, the kernel's lines would land in the middle of the command's.
    timeout --foreground 900 qemu-system-x86_64 -accel tcg -smp 2 -m 1024 -nodefaults -nic none \
        -cpu max,vendor=GenuineIntel,family=6,model=94,stepping=3,-la57,-smap,-erms,-pku,-pks,-mpx \
        -display none -serial "file:$work/console" -serial stdio -no-reboot -pidfile "$work/pid" \
        -kernel "$kernel/vmlinuz" -initrd "$work/initrd" -append "$options ptortoise_test_guest" \
        </dev/null | tee "$work/log"
    : >"$work/ended"
    wait
    if has_booted; then break; fi
    echo "note: the guest did not boot at attempt $attempt" >&2
done

if grep -q 'WARNING:\|BUG:\|Oops' "$work/log" || ! grep -q '^guest: exit' "$work/log"; then
    tail -n 60 "$work/console" >&2
    printf '\nerror: %s\n' "the guest's kernel complained, or the guest did not finish" >&2
    exit 1
fi
grep -q '^guest: exit 0$' "$work/log"
