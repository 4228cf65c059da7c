#!/bin/sh
# Runs each foreground and each background once, and checks that every event is dealt with in the
# end. Times nothing.
set -eu
observer=$1
cell=$2

for pair in sleep/loop heartbeat/yield spawn/chain timers/sleep hook/usleep echo/mutex \
    connect/pingpong locked/calls job/none; do
    output=$(GORT_MAXPROCS=2 "$observer" "${pair%/*}" "${pair#*/}" 20 2 20 60000 "$cell")
    echo "$pair: $output"
    echo "$output" | grep -qx 'open 0 %'
done
