#include "os/wait.h"

#include <limits.h>
#include <sys/prctl.h>

#include "os/call.h"
#include "os/clock.h"

/* From the kernel's headers, which a musl toolchain lacks. */
enum { FUTEX_WAKE_PRIVATE = 129, FUTEX_WAIT_BITSET_PRIVATE = 137, FUTEX_ANY_BIT = -1 };
enum { MEMBARRIER_PRIVATE_EXPEDITED = 8, MEMBARRIER_REGISTER_PRIVATE_EXPEDITED = 16 };

/* Small beside the precision that timers promise. The kernel's default is 50 us, and it lets a wait
 * for descriptors end a thousandth late in any case, which for SHORT_SLEEP is as much. */
#define LOW_SLACK (5 * MICROSECOND)
#define SHORT_SLEEP (50 * MILLISECOND)

__attribute__((weak, visibility("default"))) void __tsan_init(void);

int64_t gort__os_wake_by(int64_t deadline) {
    return __tsan_init ? gort__earlier(deadline, gort__os_now() + 100 * MILLISECOND) : deadline;
}

bool gort__os_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline) {
    int64_t wake_by = gort__os_wake_by(deadline);
    struct timespec until = gort__os_timespec(wake_by < 0 ? 0 : wake_by);
    long result = GORT_OS_SYSCALL(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                                  wake_by == NEVER ? NULL : &until, NULL, FUTEX_ANY_BIT);
    return result != -ETIMEDOUT || wake_by < deadline;
}

void gort__os_futex_wake_one(_Atomic uint32_t *word) {
    GORT_OS_SYSCALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void gort__os_futex_wake_all(_Atomic uint32_t *word) {
    GORT_OS_SYSCALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

long gort__os_slack_lower(int64_t duration) {
    long usual =
        duration < SHORT_SLEEP ? GORT_OS_SYSCALL(SYS_prctl, PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L) : 0;
    return usual > LOW_SLACK &&
                   GORT_OS_SYSCALL(SYS_prctl, PR_SET_TIMERSLACK, LOW_SLACK, 0L, 0L, 0L) == 0
               ? usual
               : 0;
}

void gort__os_slack_restore(long usual) {
    if (usual > 0) {
        GORT_OS_SYSCALL(SYS_prctl, PR_SET_TIMERSLACK, usual, 0L, 0L, 0L);
    }
}

void gort__os_nap(int64_t duration) {
    struct timespec length = gort__os_timespec(duration);
    long slack = gort__os_slack_lower(duration);
    GORT_OS_SYSCALL(SYS_nanosleep, &length, NULL);
    gort__os_slack_restore(slack);
}

void gort__os_yield(void) {
    GORT_OS_SYSCALL(SYS_sched_yield);
}

bool gort__os_barrier_register(void) {
    return GORT_OS_SYSCALL(SYS_membarrier, MEMBARRIER_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool gort__os_barrier(void) {
    return GORT_OS_SYSCALL(SYS_membarrier, MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) == 0;
}
