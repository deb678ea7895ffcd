#!/bin/sh
# run.sh BUILD_FOLDER FILE...
# Runs each of the FILEs that is a suite in a guest of its own, as many at a time as there are
# cores; or else $GUEST_COMMAND. Every guest gets all the FILEs.
set -eu
here=$(dirname "$0") out=$1
shift
kernel=$("$here/fetch-kernel.sh")
"$here/build-model.sh" "$kernel" "$out"
[ -n "${GUEST_COMMAND:-}" ] && exec "$here/boot.sh" "$kernel" "$out/ptmodel.ko" "$GUEST_COMMAND" "$@"
"$here/test-boot.sh" "$kernel" "$out/ptmodel.ko"

runner=tests/support/run-programs.sh
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
status=0
# The slowest start first.
# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\n' "$@" | grep /suites/test_ | sed '/programs$\|fuzz$/!s/^/1 /; /^1 /!s/^/0 /' |
    sort | cut -d ' ' -f 2- | xargs -d '\n' -P "$(nproc)" -I '{}' sh -c \
    'log=$1/${2##*/}; shift 2; "$@" >"$log" 2>&1; status=$?; cat "$log"; exit $status' \
    sh "$logs" '{}' "$here/boot.sh" "$kernel" "$out/ptmodel.ko" "$runner {}" "$runner" "$@" ||
    status=1

awk '/^[0-9]+ passed, / { passed += $1; failed += $3; skipped += $5 }
    /^error: / { failed++ }
    END { printf "In all guests: %d passed, %d failed, %d skipped\n", passed, failed, skipped }' \
    "$logs"/*
exit $status
