#!/bin/sh
# ways.sh PTORTOISE JSON_WAYS [RUNS]: runs for each CPU second of one parser as a called function and
# behind a server, over those behind a driver that reads a file. The three take turns on one core.
set -eu
ptortoise=$(realpath "$1") program=$(realpath "$2") runs=${3:-10000}
library=$(ldd "$program" | grep -o '/.*libjansson[^ ]*')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
cd "$scratch"

# Prints the CPU seconds of all processes.
cost() (
    taskset -c 0 "$ptortoise" trace --tracer soft --exec snapshot --repeat "$runs" -i input -o edges "$@" 2>log
    grep -q 'snapshot); the target exited with 0' log || { cat log >&2 && exit 1; }
    times >spent
    awk -F '[ms ]' 'NR == 2 { print 60 * ($1 + $4) + $2 + $5 }' spent
)

cell() {
    awk "{ printf \"%.$1f\\n\", $2 }" rounds | sort -n | xargs | awk '{ printf "%s (%s-%s)", $3, $1, $5 }'
}

for records in 1 4 32; do
    seq "$records" | sed 's/.*/{"id": &, "name": "item &", "tags": ["a", "b"], "price": 1.5}/' |
        paste -s -d , | sed 's/.*/[&]/' >input
    for _ in 1 2 3 4 5; do
        file=$(cost -- "$program" @@)
        call=$(cost --call 'json_object_seed(1); json_loadb(data, size, 0, 0)' -- "$library")
        server=$(cost --socket tcp:7000 -- "$program" --port)
        echo "$file $call $server"
    done >rounds
    # shellcheck disable=SC2016 # these are awk's fields
    echo "$(wc -c <input) bytes: --call over the driver $(cell 2 '$1 / $2'), the server over the" \
        "driver $(cell 2 '$1 / $3'), the driver's runs a CPU second $(cell 0 "$runs / \$1")"
done
