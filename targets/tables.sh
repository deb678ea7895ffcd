#!/bin/sh
# tables.sh PLAN [FOLDER]: makes the tables, curves and CSV files of a shipped plan from its records.
set -eu
here=$(dirname "$0") plan=${1:?usage: tables.sh PLAN [FOLDER], where PLAN is such as evaluation}
folder=${2:-build/results/$plan}

mkdir -p "$folder/records"
# `compare` keeps each record in a file that is named PROGRAM@CONFIGURATION@NUMBER.
RECORDS=$folder/records awk -F '[ =]' '
    $1 == "trial" { close(file); file = ENVIRON["RECORDS"] "/" $5 "@" $7 "@" $9 }
    { print > file }' "$here/results/$plan.records"
exec "${PTORTOISE:-$here/../build/ptortoise}" compare --no-run -o "$folder" "$here/plans/$plan.plan"
