/* call.h: how the runtime makes a system call.
 *
 * The runtime works on its callers' threads and in their signal handlers, and errno is theirs. So
 * every function in this folder leaves errno alone and returns a negative errno on failure. */
#ifndef GORT_OS_CALL_H
#define GORT_OS_CALL_H

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Evaluates a libc call that fails with -1, and gives its result or the negated errno. */
#define GORT_OS_CALL(call)           \
    ({                               \
        int errno_before = errno;    \
        long outcome = (long)(call); \
        if (outcome == -1) {         \
            outcome = -errno;        \
            errno = errno_before;    \
        }                            \
        outcome;                     \
    })

/* The same for a raw system call, which is never a cancellation point. */
#define GORT_OS_SYSCALL(...) GORT_OS_CALL(syscall(__VA_ARGS__))

/* The same as a function, for code that may be inlined into a caller that parks. There the compiler
 * could keep the address of one thread's errno. A fifth argument is 0. */
long gort__os_call(long number, long a, long b, long c, long d);

#endif
