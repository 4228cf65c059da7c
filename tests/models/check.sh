#!/bin/sh
# check.sh MODEL [MUTATION]: explores every state of a model with Spin. Without a mutation no error
# may be found; with one, the promise must break. Set TRAIL=1 to see the steps that lead to it.
# A model's liveness property is an `ltl` formula, checked with every process weakly fair.
set -eu
model=$(realpath "$1")
mutation=${2:+-D$2}
spin=${SPIN:-spin}
sources=$(realpath "$(dirname "$0")/../../src")

fail() {
    echo "$(basename "$model"): $1" >&2
    exit 1
}

# A model that names a function which is gone has been left behind by the code.
sed -n '/Mirrors:/,/^ \*$/p' "$model" | grep -o '[a-z_0-9]*()' | while read -r function; do
    grep -rqw "${function%()}" "$sources" || fail "mirrors $function, which no longer exists"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$model" model.pml
"$spin" ${mutation:+"$mutation"} -a model.pml
# The searches are so short that optimising would cost more than it saves.
cc -O0 -w -DSAFETY -DNOFAIR -DNOCLAIM -DMEMLIM=1024 -o pan pan.c
./pan -m1000000 -w21 -n >report || true
if grep -q '^ltl ' model.pml && grep -q 'errors: 0$' report; then
    cc -O1 -w -DNFAIR=3 -DMEMLIM=2048 -o pan pan.c
    ./pan -a -f -m1000000 -w23 -n >>report || true
fi
cat report
if [ -n "${TRAIL:-}" ] && [ -e model.pml.trail ]; then
    "$spin" ${mutation:+"$mutation"} -t -p model.pml
fi

if [ -n "$mutation" ]; then
    grep -qE 'pan:1: (assertion violated|acceptance cycle)' report || fail "the promise holds $2"
else
    grep -q 'errors: 0$' report || fail "did not run"
    ! grep -q 'errors: [1-9]' report || fail "found an error"
    ! grep -qE 'Search not completed|depth too small' report || fail "the search was cut short"
fi
