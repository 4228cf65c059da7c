#!/bin/sh
# tools.sh NAME CC LIBGORT_SIM LIBGORT: runs one of the functions below, on the shared libraries.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=examples/checks.sh
. "$source/examples/checks.sh"
cc=$2 sim=$3 gort=$4

build() {
    "$cc" -g -I"$source/include" -I"$source/modules/sim" "$source/tests/sim/freed.c" "$@" \
        -Wl,-rpath,"${sim%/*}:${gort%/*}" -o "$work/program"
}

steps() {
    grep '^ *[0-9]* *[0-9.]*  g[0-9]' "$1"
}

address_sanitizer() {
    build -fsanitize=address "$sim"
    refuses 1 heap-use-after-free "$work/program"
    seed=$(sed -n 's/^Replay it with: GORT_SIM_SEED=\([0-9]*\) .*/\1/p' "$work/stderr")
    choices=$(sed -n 's/^Replay it with: .* GORT_SIM_CHOICES=\([^ ]*\) .*/\1/p' "$work/stderr")
    first=$(steps "$work/stderr")
    refuses 1 heap-use-after-free env GORT_SIM_SEED="$seed" GORT_SIM_CHOICES="$choices" \
        "$work/program"
    same "$(steps "$work/stderr")" "$first"

    # What a discarded goroutine holds is not reported a second time, as lost memory.
    refuses 3 "can never go on" "$work/program" leak
    ASAN_OPTIONS=detect_stack_use_after_return=1 "$work/program" crash
}

thread_sanitizer() {
    build -fsanitize=thread "$sim"
    refuses 66 "data race" env TSAN_OPTIONS=halt_on_error=1 "$work/program"
    grep -q '^Replay it with: GORT_SIM_SEED=1 ' "$work/stderr" || fail "no seed: $(cat "$work/stderr")"
    TSAN_OPTIONS=halt_on_error=1 "$work/program" crash
}

# fingerprints FLAG...: of some runs of programs that the compiler has much to rearrange.
fingerprints() {
    bugs=$source/tests/sim/bugs
    "$cc" -I"$source/include" -I"$source/modules/sim" -I"$bugs" "$source/tests/sim/fingerprints.c" \
        "$bugs/bug.c" "$bugs/three_windows.c" "$bugs/recycled_node.c" "$bugs/lease_outlived.c" \
        "$@" "$sim" -Wl,-rpath,"${sim%/*}" -o "$work/program"
    "$work/program"
}

compiler_flags() {
    expected=$(fingerprints -O0)
    same "$(fingerprints -O3 -funroll-loops)" "$expected"
    same "$(fingerprints -Os -fsanitize=address)" "$expected"
}

# The library has not been linked with gort's flags.
shared_library() {
    "$cc" -shared -fPIC -DLIBRARY "$source/tests/sim/library.c" -pthread -o "$work/library.so"
    "$cc" -I"$source/include" -I"$source/modules/sim" "$source/tests/sim/library.c" \
        "$work/library.so" "$sim" -Wl,-rpath,"${sim%/*}" -o "$work/program"
    "$work/program"
}

# The pause at the breakpoint is longer than the watchdog's patience.
debugger() {
    build "$sim"
    export GORT_SIM_SEED=5 GORT_SIM_PATIENCE=500ms
    refuses 3 "can never go on" "$work/program" leak
    gdb -batch -nx -ex 'break hold_for_ever' -ex run -ex backtrace -ex 'shell sleep 0.6' \
        -ex next -ex continue --args "$work/program" leak >"$work/out" 2>&1
    grep -q '^#0 *hold_for_ever' "$work/out" || fail "no backtrace: $(cat "$work/out")"
    same "$(steps "$work/out")" "$(steps "$work/stderr")"
}

link_order() {
    build "$gort" "$sim"
    refuses 80 "link gort-sim instead of gort" "$work/program" leak
    build "$sim" -Wl,--no-as-needed "$gort"
    refuses 3 "can never go on" "$work/program" leak
}

"$1"
