#!/bin/sh
# sandbox.sh PTORTOISE INPUTS [RUNS]: a campaign's speed in the sandbox over that without. The two run
# side by side on one core, with one random seed, and their CPU times for as many runs are compared.
set -eu
ptortoise=$(realpath "$1") inputs=$(realpath "$2") runs=${3:-30000}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
cd "$scratch"

# Writes the CPU seconds to NAME.time.
fuzz() (
    name=$1
    shift
    rm -rf "$name" && mkdir "$name" && cd "$name"
    "$ptortoise" fuzz --tracer soft -b 0 -o out -E "$runs" -t 1000 "$@" >log 2>&1 || { cat log >&2 && exit 1; }
    times >spent
    awk -F '[ms ]' 'NR == 2 { print 60 * ($1 + $4) + $2 + $5 }' spent >"../$name.time"
)

measure() {
    seed=$1
    shift
    for round in 1 2 3 4 5; do
        fuzz confined -s "$round" -i "$inputs/$seed" -- "$@" &
        fuzz free -s "$round" -i "$inputs/$seed" --no-sandbox -- "$@"
        wait $!
        awk "BEGIN { printf \"%.3f\\n\", $(cat free.time) / $(cat confined.time) }"
    done | sort -n | xargs | {
        read -r low _ median _ high
        echo "confined over unconfined, $*: $median ($low-$high)"
    }
}

measure small.o readelf -a @@
measure image.tif tiffinfo -D @@
measure text.xml xmllint --output copy.xml @@
