#!/bin/sh
set -eu
# shellcheck source=examples/checks.sh
. "$(dirname "$0")/../checks.sh"

export GORT_SIM_RUNS=30

# Only a partition shows the bug.
refuses 1 "panic: 2 hosts lead at once" "$@" >"$work/out"
same "$(head -n 2 "$work/out")" "a sound network: every run passed
a crash: every run passed"
grep -q ' partition: [a-z]* - the rest' "$work/stderr" || fail "no history: $(cat "$work/stderr")"

# The line in the report shows it again, by the same steps.
seed=$(sed -n 's/^Replay it with: GORT_SIM_SEED=\([0-9]*\) .*/\1/p' "$work/stderr")
choices=$(sed -n 's/^Replay it with: .* GORT_SIM_CHOICES=\([^ ]*\) .*/\1/p' "$work/stderr")
mv "$work/stderr" "$work/first"
refuses 1 "seed $seed fails" env GORT_SIM_SEED="$seed" GORT_SIM_CHOICES="$choices" "$@" >"$work/out"
same "$(grep '^ *[0-9]' "$work/stderr")" "$(grep '^ *[0-9]' "$work/first")"

same "$("$@" --fixed | tail -n 1)" "a partition: every run passed"
refuses 2 usage "$@" --mended
