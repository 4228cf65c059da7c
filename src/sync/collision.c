/* collision.c: each thread measures one channel's traffic, over a run of its collisions there. */
#include "sync/collision.h"

#include "sched/policy/contention.h"
#include "sched/state/held_locks.h"
#include "sync/chan.h"

/* Long enough that taking the channel's cache line for a look does not slow the others. */
#define LOOK_PERIOD (8 * MICROSECOND)

struct reading {
    int64_t at;
    uint32_t traffic;
};

static struct reading read_traffic(const gort_chan *ch) {
    return (struct reading){gort__os_now(), load_relaxed(&ch->traffic)};
}

/* For each millisecond. */
static int64_t rate_between(struct reading before, struct reading after) {
    return (int64_t)(after.traffic - before.traffic) * MILLISECOND / (after.at - before.at + 1);
}

/* Returns whether the others did better alone. */
static bool stand_aside(const gort_chan *ch, struct reading start, int64_t shared_rate) {
    struct reading since = start;
    for (struct reading last = start; last.at - start.at < LONGEST_TRIAL;) {
        while (gort__os_now() < last.at + LOOK_PERIOD) {
            gort__arch_pause();
        }
        last = read_traffic(ch);
        int64_t elapsed = last.at - start.at;
        if (!gort__standing_aside_pays(rate_between(since, last), shared_rate, elapsed)) {
            return false;
        }
        since = elapsed < WARM_UP / 2 ? last : since;
    }
    return true;
}

/* Not inlined, so that the thread-local's address outlives no switch. */
NOINLINE void gort__chan_collided(const struct g *self, const gort_chan *ch) {
    static THREAD_LOCAL struct {
        const gort_chan *ch; /* only a name */
        struct reading start;
        int length, failed_trials;
    } run;
    if (run.length > 0 && run.ch != ch) { /* the channel with the most collisions wins */
        run.length--;
    } else if (run.length++ == 0) {
        run.ch = ch;
        run.start = read_traffic(ch);
    } else if (run.length >= gort__collisions_for_trial(run.failed_trials)) {
        struct reading end = read_traffic(ch);
        if (gort__is_worth_a_trial(run.length, end.at - run.start.at, self->priority,
                                   gort__holds_locks(&self->held_locks))) {
            bool has_paid = stand_aside(ch, end, rate_between(run.start, end));
            run.failed_trials =
                has_paid ? 0 : run.failed_trials + (run.failed_trials < MOST_DOUBLINGS);
        }
        run.length = 0;
    }
}
