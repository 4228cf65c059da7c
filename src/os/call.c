#include "os/call.h"

__attribute__((noinline)) long gort__os_call(long number, long a, long b, long c, long d) {
    return GORT_OS_SYSCALL(number, a, b, c, d, 0L);
}
