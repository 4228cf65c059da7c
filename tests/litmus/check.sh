#!/bin/sh
# check.sh TEST: has herd7 try every execution of a litmus test that the memory model allows. None
# may have the bad outcome, or a data race. Then each line marked "needed" is relaxed in turn, and
# one must. A test in C is run under RC11, which covers every processor and compiler.
set -eu
test=$1
herd=${HERD7:-herd7}
sources=$(dirname "$0")/../../src

fail() {
    echo "$(basename "$test"): $1" >&2
    exit 1
}

grep Mirrors: "$test" | grep -o '[a-z_0-9]*()' | while read -r function; do
    grep -rqw "${function%()}" "$sources" || fail "mirrors $function, which no longer exists"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
model=$(sed -n '1s/^C .*/rc11.cat/p; 1s/^AArch64 .*/aarch64.cat/p' "$test")

# holds EDIT: whether the promise holds once sed has made that edit.
holds() {
    sed -e "$1" -e 's, // needed,,' "$test" >"$work/test.litmus"
    "$herd" -model "$model" "$work/test.litmus" >"$work/report"
    grep -q '^Observation' "$work/report" || fail "herd7 could not run it"
    grep -q '^Observation .* Never' "$work/report" && ! grep -qE '^(Undef|Flag)' "$work/report"
}

holds '' || fail "the promise breaks: $(cat "$work/report")"
grep -n '// needed' "$test" | cut -d: -f1 | while read -r line; do
    ! holds "${line}s/memory_order_[a-z_]*/memory_order_relaxed/" || fail "line $line is not needed"
done
