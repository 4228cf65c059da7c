#!/bin/sh
# marks.sh COMPILER FLAG EXPECTED SOURCE...: linked with C that was compiled with that flag, the
# library's assembly leaves exactly the expected marks of branch protection.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=examples/checks.sh
. "$source/examples/checks.sh"
compiler=$1 flag=$2 expected=$3
shift 3

echo 'int f(void) { return 0; }' >"$work/f.c"
"$compiler" "$flag" -r -nostdlib "$work/f.c" "$@" -o "$work/all.o"
same "$(readelf -n "$work/all.o" | sed -n 's/.*[46] feature: //p')" "$expected"
