/* filter.h: puts a seccomp filter on every thread of the process. */
#ifndef TEST_FILTER_H
#define TEST_FILTER_H

#include "test.h"

#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* musl's toolchain has no kernel headers. */
struct filter_step {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t operand;
};
enum { FILTER_LOAD = 0x20, FILTER_IF_EQUAL = 0x15, FILTER_RETURN = 0x06 };
enum { FILTER_ALLOW = 0x7fff0000, FILTER_ERRNO = 0x50000, FILTER_SET = 1, FILTER_ALL_THREADS = 1 };

/* From now on these system calls fail with `error`. */
static inline void refuse_calls(const long *numbers, size_t count, int error) {
    struct filter_step steps[32] = {{FILTER_LOAD, 0, 0, 0}};
    size_t length = 1;
    CHECK_LT(2 * count + 2, sizeof steps / sizeof *steps);
    for (size_t i = 0; i < count; i++) {
        steps[length++] = (struct filter_step){FILTER_IF_EQUAL, 0, 1, (uint32_t)numbers[i]};
        steps[length++] = (struct filter_step){FILTER_RETURN, 0, 0, FILTER_ERRNO | (uint32_t)error};
    }
    steps[length++] = (struct filter_step){FILTER_RETURN, 0, 0, FILTER_ALLOW};
    struct {
        unsigned short length;
        struct filter_step *steps;
    } program = {(unsigned short)length, steps};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), 0);
    CHECK_EQ(syscall(SYS_seccomp, FILTER_SET, FILTER_ALL_THREADS, &program), 0);
}

#endif
