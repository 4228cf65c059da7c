/* semaphore.c: units that are taken and given back, in order of arrival.
 *
 * Waiters line up as the senders on a channel, which supplies the order, deadlines and
 * cancellation. Only the one at the head of the line waits for units. A mutex and a list would be
 * plainer, but locking may park, which neither a release nor GORT_NO_WAIT may do.
 *
 * No wake-up is lost: the head sets HEAD_ASLEEP in the very word in which it saw too few units, so
 * the next release sees the flag and rings. A ring that nobody waits for only costs a second look.
 */
#include <gort.h>

#include <stdatomic.h>
#include <stdlib.h>

#include "base/race.h"
#include "toolkit/cancelled.h"

#define HEAD_ASLEEP (~(SIZE_MAX >> 1))

struct gort_sema {
    size_t units;
    _Atomic size_t state;   /* the free units, and HEAD_ASLEEP */
    _Atomic size_t in_line; /* while there are any, a newcomer may not help itself */
    gort_chan *line;        /* full while somebody is at the head */
    gort_chan *bell;
};

gort_sema *gort_sema_new(size_t units) {
    gort_sema *s = units < HEAD_ASLEEP ? malloc(sizeof *s) : NULL;
    if (!s) {
        return NULL;
    }
    *s = (gort_sema){units, units, 0, gort_chan_new(0, 1), gort_chan_new(0, 1)};
    if (!s->line || !s->bell) {
        gort_sema_free(s);
        return NULL;
    }
    return s;
}

void gort_sema_free(gort_sema *s) {
    if (s) {
        gort_chan_release(s->line);
        gort_chan_release(s->bell);
        free(s);
    }
}

/* Takes `n` units or, if there are too few, sets `flag`. Returns whether it took them. */
static bool take_or_set(gort_sema *s, size_t n, size_t flag) {
    size_t state = atomic_load(&s->state);
    bool enough;
    do {
        enough = (state & ~HEAD_ASLEEP) >= n;
    } while (!atomic_compare_exchange_weak(&s->state, &state, enough ? state - n : state | flag));
    if (enough) {
        gort__race_acquire(s);
    }
    return enough;
}

static int wait_at_head(gort_sema *s, size_t n, gort_time deadline) {
    while (!take_or_set(s, n, HEAD_ASLEEP)) {
        int error = gort_chan_recv_until(s->bell, NULL, deadline);
        if (error) {
            return error;
        }
    }
    return 0;
}

int gort_sema_acquire(gort_sema *s, size_t n, gort_time deadline) {
    if (n > s->units) {
        return -EINVAL;
    }
    if (gort__call_is_cancelled(deadline)) {
        return -ECANCELED;
    }
    if (n == 0 || (atomic_load(&s->in_line) == 0 && take_or_set(s, n, 0))) {
        return 0;
    }
    if (deadline.ns == GORT_NO_WAIT.ns) {
        return -EAGAIN;
    }
    atomic_fetch_add(&s->in_line, 1);
    int error = gort_chan_send_until(s->line, NULL, deadline);
    if (!error) {
        error = wait_at_head(s, n, deadline);
        gort_chan_recv_until(s->line, NULL, GORT_NO_WAIT);
    }
    atomic_fetch_sub(&s->in_line, 1);
    return error;
}

/* Whoever gets the units may free the semaphore at once, so the bell is retained beforehand. */
void gort_sema_release(gort_sema *s, size_t n) {
    gort_chan *bell = NULL;
    size_t state = atomic_load(&s->state);
    gort__race_release(s);
    do {
        size_t taken = s->units - (state & ~HEAD_ASLEEP);
        if (n > taken) {
            gort_chan_release(bell);
            gort_panic("gort_sema_release: %zu units given back, but only %zu are taken", n, taken);
        }
        if ((state & HEAD_ASLEEP) && !bell) {
            bell = gort_chan_retain(s->bell);
        }
    } while (!atomic_compare_exchange_weak(&s->state, &state, (state & ~HEAD_ASLEEP) + n));
    if (bell) {
        gort_chan_send_until(bell, NULL, GORT_NO_WAIT);
        gort_chan_release(bell);
    }
}
