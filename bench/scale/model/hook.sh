#!/bin/sh
# hook.sh OUTPUT MODEL OBJECT...: joins the objects into one, whose calls of NAME go to hook_NAME
# wherever the library MODEL defines that. The model's own calls still reach libc.
set -eu
output=$1 model=$2
shift 2
nm "$model" | sed -n 's/.* T hook_\(.*\)/\1 hook_\1/p' >"$output.names"
ld -r "$@" -o "$output"
objcopy --redefine-syms="$output.names" "$output"
