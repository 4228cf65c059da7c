/* collision.c: each thread measures one channel's traffic, over a run of its collisions there. */
#include "sync/collision.h"

#include "sync/chan.h"

/* A run of collisions leads to a trial. Each trial that fails doubles the next run, so that where
 * sharing pays, they soon take a few hundredths of the time. */
enum { SHORTEST_RUN = 8, MOST_DOUBLINGS = 8 };
/* On average. A thread whose collisions are further apart has better things to do. */
#define FAR_APART (10 * MICROSECOND)

/* Long enough that taking the channel's cache line for a look does not slow the others. */
#define LOOK_PERIOD (8 * MICROSECOND)
/* Twice what it takes them to fetch a hundred goroutines from the caller's cache. */
#define WARM_UP (64 * MICROSECOND)
/* The most that it delays whatever else waits for the caller's P. */
#define LONGEST_TRIAL (300 * MICROSECOND)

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

/* Returns whether the others did better alone. While they warm up, they need only keep going. */
static bool stand_aside(const gort_chan *ch, struct reading start, int64_t shared_rate) {
    struct reading since = start;
    for (struct reading last = start; last.at - start.at < LONGEST_TRIAL;) {
        while (gort__os_now() < last.at + LOOK_PERIOD) {
            gort__arch_pause();
        }
        last = read_traffic(ch);
        int64_t elapsed = last.at - start.at;
        if (rate_between(since, last) <= (elapsed < WARM_UP ? shared_rate / 4 : shared_rate)) {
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
        int length, doublings;
    } run;
    if (self->priority == PRIORITY_URGENT || self->holds.count > 0) {
        return;
    }
    if (run.length > 0 && run.ch != ch) { /* the channel with the most collisions wins */
        run.length--;
    } else if (run.length++ == 0) {
        run.ch = ch;
        run.start = read_traffic(ch);
    } else if (run.length >= SHORTEST_RUN << run.doublings) {
        struct reading end = read_traffic(ch);
        if (end.at - run.start.at < run.length * FAR_APART) {
            bool has_paid = stand_aside(ch, end, rate_between(run.start, end));
            run.doublings = has_paid ? 0 : run.doublings + (run.doublings < MOST_DOUBLINGS);
        }
        run.length = 0;
    }
}
