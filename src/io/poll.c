/* poll.c: waiting on OS descriptors that someone else owns.
 *
 * The kernel's poll gives the answers, and watches (descriptor.h) say when to ask it again. For a
 * single descriptor, the event itself is usually answer enough. */
#include <stdlib.h>

#include "io/call.h"
#include "os/io.h"
#include "sched/state/start.h"
#include "sync/waitq.h"

/* No event tells of a descriptor that its owner has closed, so a long wait looks for itself now and
 * then. The pause doubles each time, so that an idle goroutine is left in peace. */
#define FIRST_PAUSE SECOND

/* It is not on the stack, which may be packed during the wait. */
struct poll_wait {
    _Atomic uint64_t bell;
    struct watch watches[];
};

/* Each watch costs a system call, so the caller can be preempted between them. */
static bool watch_all(struct poll_wait *wait, const struct pollfd *fds, size_t n) {
    bool complete = true;
    for (size_t i = 0; i < n; i++) {
        if (fds[i].fd >= 0) {
            wait->watches[i] =
                (struct watch){.bell = &wait->bell, .events = (uint16_t)fds[i].events};
            struct g *self = gort__enter();
            complete &= gort__watch_begin(&wait->watches[i], fds[i].fd);
            gort__leave(self);
        }
    }
    return complete;
}

/* Returns 1 if the only descriptor is ready, 0 if they are worth another look, or -ECANCELED. */
static int await_change(struct pollfd *fds, size_t n, int64_t until) {
    int64_t soon = gort__earlier(until, gort__os_now() + UNWATCHED_PAUSE);
    bool can_watch = gort__current_m() || gort__threads_ensure() == 0;
    struct poll_wait *wait = can_watch ? calloc(1, sizeof *wait + n * sizeof(struct watch)) : NULL;
    if (!wait) {
        return gort_sleep(soon - gort__os_now());
    }
    gort__count_object(1); /* so that the runtime is not stopped under the watches */
    until = watch_all(wait, fds, n) ? until : soon;
    gort__racy();

    struct g *self = gort__enter_parking();
    int result = gort__waitq_wait(self, &wait->bell, 0, WAIT_IO, WAIT_CANCELS, until);
    for (size_t i = 0; i < n; i++) {
        gort__watch_end(&wait->watches[i], fds[i].fd);
    }
    GORT_COUNT(self, objects, -1);
    gort__leave(self);
    if (n == 1) {
        fds->revents = (short)wait->watches[0].revents;
    }
    free(wait);
    return result == -ECANCELED ? result : n == 1 && fds->revents != 0;
}

static int check_context(int64_t deadline) {
    if (deadline == NO_WAIT) {
        return 0;
    }
    gort__checkpoint();
    return gort__cancelled(gort__self()) ? -ECANCELED : 0;
}

static int poll_until(struct pollfd *fds, size_t n, int64_t deadline) {
    int64_t start = 0;
    for (;;) {
        int result = check_context(deadline);
        result = result ? result : gort__os_poll(fds, n);
        if (result != 0 || deadline == NO_WAIT) {
            return result ? result : -EAGAIN;
        }
        int64_t now = gort__os_now();
        if (deadline <= now) {
            return -ETIMEDOUT;
        }
        start = start ? start : now;
        int64_t pause = gort__earlier(FIRST_PAUSE + (now - start), deadline - now);
        result = await_change(fds, n, now + pause);
        if (result != 0) {
            return result;
        }
    }
}

SIM_REPLACES int gort_poll(struct pollfd *fds, size_t n, gort_time deadline) {
    if ((n > 0 && !fds) || n > INT32_MAX) {
        return -EINVAL;
    }
    int result = poll_until(fds, n, deadline.ns);
    for (size_t i = 0; result == -ECANCELED && i < n; i++) {
        fds[i].revents = 0;
    }
    return result;
}

/* ---- One descriptor, in gort's terms ---- */

static bool are_valid(int events) {
    return events > 0 && events <= (GORT_READABLE | GORT_WRITABLE);
}

/* Returns those of `events` for which a system call would not wait, or an error. */
static int await_ready(int os_fd, int events, int64_t deadline) {
    int wanted = (events & GORT_READABLE ? POLLIN : 0) | (events & GORT_WRITABLE ? POLLOUT : 0);
    struct pollfd entry = {.fd = os_fd, .events = (short)wanted};
    int result = poll_until(&entry, 1, deadline);
    if (result < 0) {
        return result;
    }
    if (entry.revents & POLLNVAL) {
        return -EBADF;
    }
    if (entry.revents & (POLLHUP | POLLERR)) {
        return events;
    }
    return (entry.revents & POLLIN ? GORT_READABLE : 0) |
           (entry.revents & POLLOUT ? GORT_WRITABLE : 0);
}

SIM_REPLACES int gort_os_fd_wait(int os_fd, int events, gort_time deadline) {
    if (!are_valid(events)) {
        return -EINVAL;
    }
    return os_fd < 0 ? -EBADF : await_ready(os_fd, events, deadline.ns);
}

int gort_fd_wait(gort_fd fd, int events, gort_time deadline) {
    if (!are_valid(events)) {
        return -EINVAL;
    }
    struct call call;
    ssize_t result = gort__call_begin(&call, fd, (unsigned)events, CALL_SHARED, deadline.ns);
    if (result < 0) {
        return (int)result;
    }
    do {
        result = await_ready(call.d->is.os_fd, events, NO_WAIT);
    } while (gort__call_again(&call, &result));
    gort__call_end(&call);
    return (int)result;
}
