#!/bin/sh
# aflpp-qemu.sh PROGRAM [ARGUMENT...]: AFL++'s QEMU mode at its best, as a configuration's command.
# CMPLOG is the value for its -c: 0 turns CmpLog on, and - off.
set -eu

export AFL_PATH="$AFLPP_DIR" AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1
export AFL_USE_QASAN=1
# Calibration is dear under QASan, and hangs do not count.
export AFL_FAST_CAL=1 AFL_IGNORE_TIMEOUTS=1
# It traces what ptortoise does: all libraries but those of the run-time.
export AFL_INST_LIBS=1
export AFL_QEMU_EXCLUDE_RANGES=libc.so,libm.so,ld-linux,libstdc++.so,libgcc_s.so,libqasan.so

# A libFuzzer harness with a main that reads one file can be run again in the same process.
symbols=$(nm "$1" 2>/dev/null || true)
if echo "$symbols" | grep -q ' T LLVMFuzzerTestOneInput$'; then
    # Under QASan a program keeps to one address only without randomisation, and if QEMU's second
    # thread makes no arena of its own.
    export MALLOC_ARENA_MAX=1
    base=$(AFL_QEMU_DEBUG_MAPS=1 setarch -R "$AFLPP_DIR/afl-qemu-trace" "$1" /dev/null |
        grep -F "$(realpath "$1")" | sed 's/-.*//; q')
    main=$(echo "$symbols" | sed -n 's/ T main$//p')
    AFL_QEMU_PERSISTENT_ADDR=$(printf %#x $((0x$base + 0x$main)))
    export AFL_QEMU_PERSISTENT_ADDR AFL_QEMU_PERSISTENT_GPR=1
fi

# shellcheck disable=SC2086 # several options
exec setarch -R "$AFLPP_DIR/afl-fuzz" -Q -c "$CMPLOG" -i "$SEEDS" -o "$OUT" $RUN_OPTIONS -- "$@"
