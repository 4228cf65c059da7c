/* call.h: one operation on a descriptor, from its first attempt to its last.
 *
 *     result = gort__call_begin(&call, ...);      on failure there is nothing to end
 *     do {
 *         result = a system call that does not wait;
 *     } while (gort__call_again(&call, &result));
 *     gort__call_end(&call);
 *
 * All of this happens outside the runtime, so a system call that is slow holds up nobody else.
 *
 * Events are edge-triggered, and none is lost: a call notes the count of events before each
 * attempt, and parks only if the count is still the same under the lock that events are counted
 * under. Whatever has happened since the attempt began has either been counted or is yet to be. */
#ifndef GORT_IO_CALL_H
#define GORT_IO_CALL_H

#include "io/descriptor.h"

/* Between attempts on a descriptor that the poller has refused, as for want of memory. */
#define UNWATCHED_PAUSE (5 * MILLISECOND)

/* Taking turns keeps writes whole, and lets an event wake one reader rather than all. */
enum call_manner {
    CALL_SHARED,  /* beside any other call */
    CALL_IN_TURN, /* one at a time in its direction, in order of arrival */
};

/* It is on the caller's stack, and nobody else looks at it. */
struct call {
    struct descriptor *d;
    int64_t deadline;
    uint32_t edges_seen;
    uint8_t directions;
    bool has_turn;
    bool expired; /* the deadline has passed, so this attempt is the last */
    bool drained; /* for the caller to set: the next attempt would have given EAGAIN */
};

/* Returns 0, -EBADF, -ECANCELED, -ETIMEDOUT or -EAGAIN. */
int gort__call_begin(struct call *call, gort_fd fd, unsigned directions, enum call_manner manner,
                     int64_t deadline);
/* After EAGAIN. Returns 0 when another attempt is worth making, or one of the same errors. */
int gort__call_wait(struct call *call);
/* The same where no event will come: it waits for `pause` instead. */
int gort__call_pause(struct call *call, int64_t pause);
/* For a reader: waits until the writes that are under way are over. */
int gort__call_await_writer(const struct call *call);
void gort__call_end(struct call *call);

/* For an operation that never waits. Returns 0 or -EBADF. */
static inline int gort__call_hold(struct call *call, gort_fd fd) {
    return gort__call_begin(call, fd, 0, CALL_SHARED, NO_WAIT);
}

static inline bool gort__call_again(struct call *call, ssize_t *result) {
    if (likely(*result != -EAGAIN)) {
        return false;
    }
    *result = gort__call_wait(call);
    return *result == 0;
}

#endif
