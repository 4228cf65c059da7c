#!/bin/sh
# Jobs wait for each other through files, so a slow machine cannot change the outcome.
# shellcheck disable=SC2016 # the jobs' own shells expand these
set -eu
# shellcheck source=examples/checks.sh
. "$(dirname "$0")/../checks.sh"
cd "$work"

is_running() {
    grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"
}

for procs in 1 2 8; do
    export GORT_MAXPROCS=$procs
    rm -f ./*.started

    # Lines reach the program untouched, and one at a time they stay in order.
    printf '%s\n\n%s' '$(touch hacked) *' 'no line end' | "$@" -j 1 printf '[%s]' >out
    same "$(cat out)" '[$(touch hacked) *][no line end]'

    # Each of these waits for all three, and yet their outputs do not mix.
    seq 3 | "$@" -j 3 sh -c 'echo $0; touch $0.started
        until [ "$(ls *.started | wc -l)" = 3 ]; do sleep 0.01; done; echo $0' >out
    same "$(uniq out | sort | xargs)" "1 2 3"

    # A signal ends the jobs and what they started, keeps their output, and starts no more.
    seq 4 9 >list
    "$@" -j 1 sh -c 'sleep 100 & echo $!; touch $0.started; wait' <list >out 2>err &
    until [ -e 4.started ]; do sleep 0.01; done
    kill $!
    status=0
    wait $! || status=$?
    same "$status $(cat err)" "1 jobs: 4: interrupted"
    same "$(wc -l <out)" 1
    while is_running "$(cat out)"; do sleep 0.01; done
done

# One job's failure or timeout is named, and does not stop the next.
printf '3\n0\n' | refuses 1 "jobs: 3: exit status 3" "$@" -j 1 sh -c 'echo $0; exit $0' >out
same "$(xargs <out)" "3 0"
printf '100\n200\n' | refuses 1 "jobs: 100: timed out" "$@" -j 1 -t 0.05 sleep
grep -q "jobs: 200: timed out" "$work/stderr" || fail "the second job did not run"

# A bad line ends the list, but the jobs before it finish.
{ echo before; head -c 70000 /dev/zero | tr '\0' x; } >list
refuses 1 "a line is over 64 KiB" "$@" echo <list >out
same "$(cat out)" before
printf 'a\0b\n' | refuses 1 "zero byte" "$@" echo
echo x | refuses 1 "standard output" "$@" echo >/dev/full

# An emulator reports a missing program as the exit status 127.
[ $# -gt 1 ] || echo x | refuses 1 "jobs: no-such-program: No such file" "$@" no-such-program
refuses 2 '"soon" is not' "$@" -t soon true
refuses 2 usage "$@"
