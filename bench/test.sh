#!/bin/sh
# Runs the workloads at a tiny size, for the checks that each makes on its result. Times nothing.
# Those that spend seconds waiting for memory or the CPU to settle are left to `make bench`.
set -eu
bench=$1

for workload in yield spawn skynet fib pingpong ring mpmc select sieve mutex timers sleep-late \
    hog-latency syscall blocking blocking-unannounced echo parked cpu hello pool-1us pool-10us \
    pool-100us request rpc lock-queue overload background-wait background-cost announced \
    stop-world scan-stacks dump pingpong-deep pingpong-kept; do
    output=$(GORT_MAXPROCS=2 "$bench" "$workload" 10)
    echo "$output" | grep -E "^$workload -?[0-9.]+ [^ ]+\$"
done
