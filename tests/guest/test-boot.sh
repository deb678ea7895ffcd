#!/bin/sh
# test-boot.sh KERNEL_FOLDER MODEL
# Checks that boot.sh passes on a command's output and its failure, while the kernel prints too.
set -u
# The sleep lets the first half of the line leave the port.
output=$("$(dirname "$0")/boot.sh" "$1" "$2" \
    'printf "first half, "; sleep 1; echo "<0>the kernel speaks" >/dev/kmsg; echo second half; exit 3' "$0")
status=$?
if [ $status -eq 0 ] || [ "$(echo "$output" | tail -n +2)" != "first half, second half
guest: exit 3" ]; then
    printf 'error: boot.sh lost a failure or garbled the output; it gave status %d and:\n%s\n' $status "$output" >&2
    exit 1
fi
