/* block.c: the block profile, which charges each wait to the waiter's stack.
 *
 * Reading the exact time twice would cost as much as the switch. So once waits are being sampled,
 * they are timed by the kernel's ticks: most then last 0 and a few a whole tick, which comes to the
 * same on average. The lowest bit of a wait's start says which clock it is on. */
#include "debug/profile/kind.h"
#include "debug/profile/waits.h"
#include "sched/goroutine/park.h"

#define EXACT_BELOW (100 * MICROSECOND) /* of the threshold */
enum { EXACT = 1 };

static struct waits waits;
static _Atomic int64_t first_tick; /* no wait of this profile starts earlier, on either clock */

static int64_t last_tick(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return gort__os_nanoseconds(now) & ~EXACT;
}

/* One wait mostly ends in the very switch in which another begins, so they share a reading. */
static THREAD_LOCAL struct reading {
    uint64_t switches; /* these two are the P's */
    int64_t clock, tick;
} latest;

static NOINLINE int64_t begin_wait(void) {
    if (unlikely(load_relaxed(&waits.threshold.level) < EXACT_BELOW)) {
        return gort__os_now() | EXACT;
    }
    int64_t tick = last_tick();
    const struct m *m = gort__current_m();
    const struct p *p = m ? load_relaxed(&m->p) : NULL;
    if (likely(p)) {
        latest = (struct reading){load_relaxed(&p->switches), load_relaxed(&p->clock), tick};
    }
    return tick;
}

static int64_t tick_at_end(const struct g *self) {
    const struct p *p = gort__p_of(self);
    bool is_same_switch = p && latest.switches + 1 == load_relaxed(&p->switches) &&
                          latest.clock == load_relaxed(&p->clock);
    return likely(is_same_switch) ? latest.tick : last_tick();
}

/* As in Go, a goroutine that sleeps or waits for I/O is not held up by the program. */
static NOINLINE void end_wait(const struct g *self, int64_t since) {
    if (self->reason == WAIT_SLEEP || self->reason == WAIT_IO) {
        return;
    }
    if (unlikely(since < load_relaxed(&first_tick))) { /* it began before the profile */
        since = load_relaxed(&waits.started) | EXACT;
    }
    int64_t now = since & EXACT ? gort__os_now() | EXACT : tick_at_end(self);
    gort__waits_add(&waits, self, self->reason, now - since, now);
}

static int start(void) {
    static const struct wait_observer observer = {begin_wait, end_wait};
    store_relaxed(&first_tick, last_tick());
    gort__waits_start(&waits);
    store_release(&gort__wait_observer, &observer);
    atomic_fetch_or(&gort__observers, OBSERVER_WAITS);
    return 0;
}

static int stop(void) {
    atomic_fetch_and(&gort__observers, ~(unsigned)OBSERVER_WAITS);
    return 0;
}

const struct profile_kind gort__block_profile = {
    .name = "block",
    .count_title = "contentions",
    .time_title = "delay",
    .tally = &waits.tally,
    .start = start,
    .stop = stop,
};
