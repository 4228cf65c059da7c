#include "os/poll.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/timerfd.h>

#include "os/call.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/wait.h"

enum { CALL_EPOLL_PWAIT2 = 441 }; /* Linux 5.11; the same on every processor */

int gort__os_epoll_open(void) {
    return gort__os_fd_lift(GORT_OS_CALL(epoll_create1(EPOLL_CLOEXEC)));
}

int gort__os_epoll_add(int epoll, int fd, uint32_t events, uint64_t token, bool expects_one) {
    struct epoll_event event = {.events = events, .data.u64 = token};
    int guess = expects_one ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    long result = GORT_OS_SYSCALL(SYS_epoll_ctl, epoll, guess, fd, &event);
    if (result == -EEXIST || result == -ENOENT) {
        int other = expects_one ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
        result = GORT_OS_SYSCALL(SYS_epoll_ctl, epoll, other, fd, &event);
    }
    return (int)result;
}

void gort__os_epoll_remove(int epoll, int fd) {
    GORT_OS_SYSCALL(SYS_epoll_ctl, epoll, EPOLL_CTL_DEL, fd, &(struct epoll_event){0});
}

static long wait_milliseconds(int epoll, struct epoll_event *events, int most, int timeout) {
    return GORT_OS_SYSCALL(SYS_epoll_pwait, epoll, events, most, timeout, NULL, 0);
}

static atomic_bool refused;

void gort__os_epoll_forgo_pwait2(void) {
    atomic_store_explicit(&refused, true, memory_order_relaxed);
}

/* Where the precise call is missing or forbidden, ppoll waits as precisely on the epoll itself. */
static long wait_precisely(int epoll, struct epoll_event *events, int most, int64_t deadline) {
    int64_t now = gort__os_now();
    struct timespec timeout = gort__os_timespec(deadline > now ? deadline - now : 0);
    if (!atomic_load_explicit(&refused, memory_order_relaxed)) {
        long count = GORT_OS_SYSCALL(CALL_EPOLL_PWAIT2, epoll, events, most, &timeout, NULL, 0);
        if (count >= 0 || count == -EINTR) {
            return count;
        }
        gort__os_epoll_forgo_pwait2();
    }
    GORT_OS_SYSCALL(SYS_ppoll, &(struct pollfd){epoll, POLLIN, 0}, 1, &timeout, NULL, 0);
    return wait_milliseconds(epoll, events, most, 0);
}

int gort__os_epoll_wait(int epoll, struct epoll_event *events, int most, int64_t deadline) {
    deadline = gort__os_wake_by(deadline);
    long count = deadline == NO_WAIT || deadline == NEVER
                     ? wait_milliseconds(epoll, events, most, deadline == NEVER ? -1 : 0)
                     : wait_precisely(epoll, events, most, deadline);
    return count == -EINTR ? 0 : (int)count;
}

void gort__os_counter_clear(int fd) {
    uint64_t count;
    GORT_OS_SYSCALL(SYS_read, fd, &count, sizeof count);
}

int gort__os_clock_fd_open(void) {
    return gort__os_fd_lift(
        GORT_OS_CALL(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)));
}

void gort__os_clock_fd_set(int fd, int64_t when) {
    struct itimerspec setting = {0};
    if (when != NEVER) {
        setting.it_value = gort__os_timespec(when > 0 ? when : 1);
    }
    GORT_OS_CALL(timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL));
}
