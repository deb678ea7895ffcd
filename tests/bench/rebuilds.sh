#!/bin/sh
# rebuilds.sh FILES OLD NEW PROGRAM ARGS...: how many fingerprints hold from one build to the next.
# OLD and NEW are prefixes with bin/PROGRAM and lib/, whose files have symbols. FILES are inputs
# that crash the old build. It prints a line for the builds as they are, and one for stripped copies.
#
# The symbols are the judge. A bug has survived if one of its inputs gives the same kind of fault in
# a function of the same name, or fails the same assertion. Any other pair that gets one
# fingerprint, or that the baseline calls the same, counts as merged.
set -eu
ptortoise=${PTORTOISE:-build/ptortoise}
files=$1 old=$2 new=$3 program=$4
shift 4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for side in old new; do
    [ $side = old ] && prefix=$old || prefix=$new
    mkdir -p "$work/$side/bin"
    cp "$prefix/bin/$program" "$work/$side/bin"
    cp -R "$prefix/lib" "$work/$side"
done

triage() {
    side=$1 result=$2 baseline=$3
    shift 3
    "$ptortoise" triage --json --no-hangs -t 1000 ${baseline:+--baseline "$work/$baseline"} \
        "$files" -- "$work/$side/bin/$program" "$@" >"$work/$result" 2>"$work/log" ||
        { cat "$work/log" >&2 && exit 1; }
}

for form in named stripped; do
    [ $form = named ] || find "$work/old" "$work/new" -type f \( -name '*.so*' -o -path '*/bin/*' \) \
        -exec strip {} + 2>/dev/null || true
    triage old "$form-old" '' "$@"
    triage new "$form-new" '' "$@"
    triage new "$form-gate" "$form-old" "$@"
    # A bug is found again by its id, which stripping does not change.
    (cd "$work" && jq -rn --arg form $form '
        def sign: if .kind == "assertion-failure" then .summary | sub(".*:[0-9]+: "; "")
            else [(.kind | sub("heap-overflow|heap-underflow|null-dereference"; "invalid-access")),
                  (.place | split(" ")[2] // "" | split(".")[0])] end;
        [inputs] as [$was, $is, $old, $new, $gate]
        | [$was.bugs[] as $a | $is.bugs[] | select(sign == ($a | sign) and .inputs - $a.inputs != .inputs)
           | [$a.id, .id]] as $same
        | [$old.bugs[] as $a | $new.bugs[] | select(.fingerprint == $a.fingerprint) | [$a.id, .id]] as $held
        | [$gate.baseline[] | select(.verdict == "still-there") as $v
           | [($old.bugs[] | select(.fingerprint == $v.fingerprint).id),
              ($gate.bugs[] | select(.fingerprint == $v.now).id)]] as $known
        | def right: . - (. - $same) | map(.[0]) | unique | length;
          def name($run): . as $id | $run.bugs[] | select(.id == $id) | "\(.kind) at \(.place)";
          def list($what): .[] | "  \($what): \(.[0] | name($was)) -> \(.[1] | name($is))";
          "\($form): \($old.bugs | length) bugs, \($same | right) survived, \($held | right) held, "
          + "\($known | right) known with a baseline, \($held + $known - $same | unique | length) merged",
          ($same | map(select(.[0] | IN($known[][0]) | not)) | unique_by(.[0]) | list("missed")),
          ($held + $known - $same | unique | list("merged"))
        ' named-old named-new "$form-old" "$form-new" "$form-gate")
done
