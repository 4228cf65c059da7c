#!/bin/sh
# headers.sh CASE COMPILER LIBRARY: runs one of the functions below, on gort-pthread's headers.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=examples/checks.sh
. "$source/examples/checks.sh"
compiler=$2 library=$3 headers=$source/modules/pthread/include
cd "$work"

compile() {
    "$compiler" -I"$headers" -include gort-pthread.h "$@"
}

includes='#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <threads.h>'

# refused REASON CODE [FLAG...]: the code compiles as it is, and under gort-pthread says why not.
refused() {
    reason=$1
    printf '%s\n' "$includes" "$2" >code.c
    shift 2
    "$compiler" -w -fsyntax-only "$@" code.c
    refuses 1 "$reason" compile -w -fsyntax-only "$@" code.c
}

refused_call() {
    refused "gort-pthread cannot map $1" "void f(pthread_t t, void *p) { $2; }"
}

refusals_say_why() {
    for spelling in __thread _Thread_local thread_local; do
        refused "cannot map a thread-local" "static $spelling int x;"
    done
    refused "cannot map a thread-local" "static thread_local int x;" -std=c2x
    refused "cannot map OpenMP" "" -fopenmp
    refused "gort-pthread is for C" "" -xc++
    case $compiler in
    *clang*) refused "a thread-local" "__declspec(thread) int x;" -fdeclspec ;;
    esac
    refused_call cancellation "pthread_cancel(t)"
    refused_call cancellation "p = (void *)pthread_cancel"
    refused_call "a signal or an id for one thread" "pthread_kill(t, SIGINT)"
    refused_call "every signal mask" "pthread_sigmask(SIG_BLOCK, p, p)"
    refused_call "every signal mask" "sigprocmask(SIG_BLOCK, p, p)"
    refused_call "this obsolete" "sighold(SIGINT)"
    refused_call "a process-shared lock" "pthread_condattr_setpshared(p, PTHREAD_PROCESS_SHARED)"
    refused_call "a thread's CPUs" "pthread_setaffinity_np(t, 8, p)"
    refused_call "a thread's CPUs" "pthread_attr_setinheritsched(p, PTHREAD_EXPLICIT_SCHED)"
    refused_call "a stack's address" "pthread_attr_setstack(p, p, 65536)"
    refused_call "a change of namespace" "unshare(0)"

    # A file need include nothing to have a thread-local.
    echo '__thread int x;' >code.c
    refuses 1 "cannot map a thread-local" compile -fsyntax-only code.c
}

any_dialect_is_mapped() {
    for dialect in "-std=c99 -O0" "-std=c99 -O2 -DREVERSED -D_FORTIFY_SOURCE=2" "-std=gnu99 -Os" \
        "-std=c11 -O2 -DLATE_FEATURES -fexceptions" "-std=gnu17 -O2 -D_FORTIFY_SOURCE=2" \
        "-std=c2x -O2 -DLATE_FEATURES -DREVERSED -fvisibility=hidden"; do
        # shellcheck disable=SC2086 # it is a list of flags
        compile $dialect -pedantic -Wall -Wextra -Wconversion -Wshadow -Wundef -Werror \
            -c "$source/tests/pthread/program.c"
        same "$dialect:$(nm -u program.o | awk '{ print $2 }' |
            grep -vE '^(gort_|_GLOBAL_|(__)?printf|raise$|__stack_chk)')" "$dialect:"
    done
    echo '#include <errno.h>' | compile -x assembler-with-cpp -c - -o assembly.o
}

# A function that is neither mapped nor refused would be given objects that it cannot read.
every_call_is_decided() {
    # These work on attribute objects, on the kinds of object that stay libc's, or on none.
    left_to_libc='attr_|^sem_(open|close|unlink|destroy|getvalue|trywait)$|_equal$|concurrency$'
    left_to_libc="$left_to_libc|^pthread_(atfork|testcancel|spin_(init|destroy|trylock|unlock))$"
    echo "$includes" | "$compiler" -E - |
        grep -oE '\<((pthread|sem|thrd|mtx|cnd|tss)_[a-z_]+|call_once) ?\(' | tr -d '( ' |
        grep -vE "$left_to_libc" | sort -u >declared
    grep -qx pthread_create declared || fail "no function was found"
    awk '$2 == "redefine_extname" { print $3 } $1 == "#define" { print $2 }' "$headers"/*.h |
        sort -u >decided
    same "$(comm -23 declared decided)" ""

    grep -ohE '\<gort_pthread_[a-z_]+' "$headers"/*.h | grep -vx gort_pthread_cleanup | sort -u >used
    nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort >exported
    diff used exported || fail "what the headers use (<) is not what the library exports (>)"
}

"$1"
