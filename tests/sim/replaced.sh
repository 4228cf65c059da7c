#!/bin/sh
# replaced.sh CC CMAKE NM: the check that gort-sim's build makes, on objects that should fail it.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=examples/checks.sh
. "$source/examples/checks.sh"
cc=$1 cmake=$2 nm=$3

# check CORE SIM: each is a line of C.
check() {
    echo "$1" | "$cc" -x c -c - -o "$work/core.o"
    echo "$2" | "$cc" -x c -c - -o "$work/sim.o"
    "$cmake" -DNM="$nm" -DCORE="$work/core.o" -DSIM="$work/sim.o" \
        -P "$source/modules/sim/check_replaced.cmake"
}

marked='__attribute__((weak)) void gort__park(void) {}' own='void gort__park(void) {}'
check "$marked" "$own"
refuses 1 "gort__park is marked SIM_REPLACES" check "$marked" 'void gort__sim_park(void) {}'
refuses 1 "gort__park is replaced" check 'void gort__renamed(void) {}' "$own"
refuses 1 "gort_new is public" check "$marked void gort_new(void) {}" "$own"
