#!/bin/sh
# layers.sh CC FLAGS...: fails on an include that runs against the layers of docs/architecture.md, and
# on two headers that cannot be included together.
set -eu

# From the top down. A folder may include from itself and from those after it.
LAYERS='cli compare report doctor fuzz triage store layout run guard trace target agent decoder cfg base'
# Beyond that, no file below the left folder may include from the right one.
FORBIDDEN='compare:fuzz report:fuzz doctor:fuzz trace:decoder trace:cfg/graph.h trace:cfg/cfg.h
fuzz/schedule:store/folder.h fuzz/schedule:run fuzz/mutate:run fuzz/findings:fuzz/stages
cfg/elf:cfg/x86 cfg/elf:cfg/graph.h cfg/x86:cfg/graph.h'

grep -rn '^#include "' --include='*.[chS]' src decoder cfg |
    awk -F '[:"]' -v layers="$LAYERS" -v forbidden="$(echo "$FORBIDDEN" | xargs)" '
    function top(path) { return substr(path, 1, index(path, "/") - 1) }
    BEGIN { for (n = split(layers, name, " "); n; n--) depth[name[n]] = n; split(forbidden, rules, " ") }
    {
        from = $1; sub("^src/", "", from)
        bad = !depth[top(from)] || depth[top($4)] < depth[top(from)]
        for (n in rules) { split(rules[n], rule, ":"); bad += index(from, rule[1] "/") == 1 && index($4, rule[2]) == 1 }
        if (bad) { print $1 ":" $2 ": error: including " $4 " runs against the layers"; failed = 1 }
    }
    END { exit failed }' >&2

# The agent, the guard's library and the self-test's specimen are programs of their own.
find src decoder cfg -name '*.h' | grep -Ev '^src/(guard/lib|agent/.*)/' |
    sed 's/.*/#include "&"/; $a #include "agent/soft/abi.h"' | "$@" -fsyntax-only -x c -
