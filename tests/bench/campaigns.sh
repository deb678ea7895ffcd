#!/bin/bash
# campaigns.sh PTORTOISE SEED_FOLDERS HELPERS: whole campaigns with default options, side by side.
# It prints each trial's runs a CPU second and its edges, and then the ratios of the medians.
#
#   OTHERS      other builds of ptortoise, as NAME=PATH with blanks between them. One named
#               "release" is left out on the harnesses, where the rival is AFL++.
#   HARNESSES   a folder with plain/NAME and afl/NAME for libpng, libtiff and libxml2: a build whose
#               main reads a file, and one by afl-clang-fast with libAFLDriver.a
#   TRIALS (5), BUDGET (60 seconds), JOBS (1)
set -euo pipefail
ptortoise=$(realpath "$1")
seeds=$(realpath "$2")
helpers=$(realpath "$3")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A build from before the sandbox can remove what the target removes, so nasm gets a file of its own.
list_programs() {
    echo "stock readelf small.o readelf -a @@"
    echo "stock tiffinfo image.tif tiffinfo -D @@"
    echo "stock xmllint text.xml xmllint --nonet @@"
    echo "stock nasm text.asm nasm -felf64 -oout.o @@"
    echo "stock exiv2 image.jpg exiv2 -pa @@"
    echo "thread idle-thread words.txt $helpers pausing @@"
    for pair in ${HARNESSES:+libpng:image.png libtiff:image.tif libxml2:text.xml}; do
        echo "harness ${pair%:*} ${pair#*:} $HARNESSES/plain/${pair%:*} @@"
    done
}

list_contenders() {
    echo default
    for other in ${OTHERS:-}; do
        [ "$1 ${other%%=*}" = "harness release" ] || echo "${other%%=*}"
    done
    [ "$1" != harness ] || echo persistent
    [ "$1" != thread ] || echo no-thread
}

fuzz_as() {
    local contender=$1 program=$2 options=(-i "$seeds/$3" -o out -V "$4") build=$ptortoise
    shift 4
    for other in ${OTHERS:-}; do [ "${other%%=*}" != "$contender" ] || build=${other#*=}; done
    case $contender in
    persistent)
        AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 \
            afl-fuzz "${options[@]}" -- "$HARNESSES/afl/$program"
        ;;
    no-thread) "$build" fuzz "${options[@]}" -- "$1" none @@ ;;
    *) "$build" fuzz "${options[@]}" -- "$@" ;;
    esac
}

# The core's busy time, as AFL++ does not wait for all of its processes.
busy_ticks() { awk -v cpu="cpu$1" '$1 == cpu { print $2 + $3 + $4 + $7 + $8 }' /proc/stat; }

run_trial() (
    cpu=$1 contender=$2 group=$3 program=$4 seed=$5 budget=${BUDGET:-60}
    shift 5
    [ "$group" != thread ] || budget=$((budget / 6 + 1))
    cd "$(mktemp -d -p "$scratch")"
    taskset -pc "$cpu" $BASHPID >/dev/null
    before=$(busy_ticks "$cpu")
    fuzz_as "$contender" "$program" "$seed" "$budget" "$@" >log 2>&1 </dev/null || { cat log >&2 && exit 1; }
    awk -v name="$group $program $contender" -v ticks=$(($(busy_ticks "$cpu") - before)) '
        { figure[$1] = $3 }
        END { print name, int(figure["execs_done"] * 100 / ticks), figure["edges_found"] }' \
        out/default/fuzzer_stats
    rm -rf "$PWD"
)

# All contenders of one trial share a core, in an order that is drawn anew.
run_lane() {
    for _ in $(seq "${TRIALS:-5}"); do list_programs; done | awk "NR % ${JOBS:-1} == $1" |
        while read -ra words; do
            for contender in $(list_contenders "${words[0]}" | shuf); do
                run_trial "$1" "$contender" "${words[@]}"
            done
        done
}

run_lanes() {
    local lanes=()
    for ((cpu = 0; cpu < ${JOBS:-1}; cpu++)); do
        run_lane $cpu &
        lanes+=($!)
    done
    for lane in "${lanes[@]}"; do wait "$lane"; done
}

medians_of() {
    sort -k1,3 -k"$1","$1"n "$scratch/trials" | awk -v column="$1" '
        function finish() { if (n) print key, (value[int((n + 1) / 2)] + value[int(n / 2) + 1]) / 2 }
        $1 " " $2 " " $3 != key { finish(); key = $1 " " $2 " " $3; n = 0 }
        { value[++n] = $column }
        END { finish() }'
}

run_lanes | tee "$scratch/trials"
paste -d' ' <(medians_of 4) <(medians_of 5) >"$scratch/medians"
echo
awk 'NR == FNR { if ($3 == "default") { runs[$2] = $4; edges[$2] = $8 }; next }
    $3 != "default" {
        printf "%s, default over %s: runs %d / %d = %.2f", $2, $3, runs[$2], $4, runs[$2] / $4
        if ($3 != "persistent") printf ", edges %d / %d = %.2f", edges[$2], $8, edges[$2] / $8
        print ""
        logs[$1 ", default over " $3] += log(runs[$2] / $4)
        count[$1 ", default over " $3]++
    }
    END { for (key in logs) printf "%s: geometric mean of runs %.2f\n", key, exp(logs[key] / count[key]) }
' "$scratch/medians" "$scratch/medians"
