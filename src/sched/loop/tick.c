/* tick.c: each round fires timers, polls if nobody else has, and then may favour one G from a
 * queue that the P's own order (pick.h) would never reach. The sources take turns. While the P has
 * work of its own and no debt, no two switches in a row are favours, so that cannot starve either.
 *
 * Rounds are spaced by switches, which cost nothing to count, and the spacing adapts so that they
 * come about TICK_PERIOD apart. If switches suddenly slow down, the monitor calls for a round. */
#include "sched/loop/tick.h"

#include "sched/goroutine/pick.h"
#include "sched/loop/sources.h"
#include "sched/loop/steal.h"
#include "sched/state/global.h"

#define TICK_PERIOD (20 * MICROSECOND)
#define POLL_PERIOD MILLISECOND
/* Starting the oldest newg opens one more branch of a fork-join tree, so it is done seldom. */
#define OLDEST_PERIOD MILLISECOND
/* By when a P's own M would have fired a timer, if it were not stuck in a long goroutine. */
#define TIMER_GRACE (50 * MICROSECOND)

enum { MOST_SWITCHES_APART = 512, WOKEN_STREAK_LIMIT = 4, DEBT_STREAK_LIMIT = 8 };
enum { SWITCHES_PER_GLOBAL = 8 };

static void plan_next_round(struct p *p, int64_t now) {
    uint64_t switches = load_relaxed(&p->switches);
    int64_t done = (int64_t)(switches - p->tick.switches);
    int64_t spacing =
        gort__earlier(done, MOST_SWITCHES_APART) * TICK_PERIOD / (now - p->tick.time + 1);
    spacing = gort__earlier(spacing, gort__earlier(2 * done, MOST_SWITCHES_APART));
    p->tick.switches = switches;
    p->tick.time = now;
    p->tick.spacing = spacing < 1 || p->debt > 0 ? 1 : (uint32_t)spacing;
    store_relaxed(&p->tick_at, switches + p->tick.spacing);
}

/* Taking more than the P will run by the next round would overflow its ring and send them back,
 * at a cache miss for each G on each trip. That slows switches, so rounds would come yet sooner. */
static struct g *favour_global(struct p *p, int64_t now) {
    (void)now;
    return gort__take_from_global(p, p->tick.spacing / SWITCHES_PER_GLOBAL);
}

static struct g *favour_locked(struct p *p, int64_t now) {
    (void)p, (void)now;
    return gort__global_take(GLOBAL_LOCKED);
}

static struct g *favour_newest_newg(struct p *p, int64_t now) {
    (void)now;
    bool starved = p->newgs_started == p->tick.newgs_started;
    struct g *g = starved ? gort__pick_newg(p) : NULL;
    if (starved && !g) {
        g = gort__take_global_newg(p, NEWG_BATCH);
    }
    p->tick.newgs_started = p->newgs_started;
    return g;
}

/* The global newq and the P's own queue alternate. */
static struct g *favour_oldest_newg(struct p *p, int64_t now) {
    if (now - p->tick.oldest_served < OLDEST_PERIOD) {
        return NULL;
    }
    p->tick.oldest_served = now;
    struct g *g = gort__random_below(&p->random, 2) ? gort__take_global_newg(p, 1) : NULL;
    struct newg newg;
    if (!g && gort__newq_count(&p->newq) > 0 && gort__newq_grab(&p->newq, &newg, 1) > 0) {
        g = gort__life_begin(p, &newg);
    }
    return g ? g : gort__take_global_newg(p, 1);
}

static struct g *favour_long(struct p *p, int64_t now) {
    return now - p->tick.long_served < gort__options.slice_ns ? NULL : gort__take_long(p);
}

static struct p *neighbour_of(const struct p *p) {
    return &gort__procs[p->tick.neighbour % (uint32_t)gort__proc_count()];
}

/* A P that is idle for want of a thread may have work. */
static struct g *favour_stranded(struct p *p, int64_t now) {
    (void)now;
    if (!load_relaxed(&gort__sched.thread_wanted)) {
        return NULL;
    }
    FOR_EACH_P(other) {
        if (gort__p_state(other) == P_IDLE && gort__p_has_work(other)) {
            return gort__steal_at_once(p, other);
        }
    }
    return NULL;
}

static struct g *favour_the_neglected(struct p *p, int64_t now) {
    static struct g *(*const sources[])(struct p * p, int64_t now) = {
        favour_global,      favour_locked, favour_newest_newg,
        favour_oldest_newg, favour_long,   favour_stranded,
    };
    struct g *g = NULL;
    for (size_t i = 0; i < COUNT_OF(sources) && !g; i++) {
        p->tick.turn = (p->tick.turn + 1) % COUNT_OF(sources);
        g = sources[p->tick.turn](p, now);
    }
    return g;
}

/* Hand-offs can renew the debt without end, so now and then the others go first. */
static struct g *repay_debt(struct p *p) {
    if (p->debt > 0 && ++p->tick.debt_streak > DEBT_STREAK_LIMIT) {
        return NULL;
    }
    struct g *g = p->debt > 0 ? gort__take_long(p) : NULL;
    p->debt = g ? p->debt - 1 : 0;
    return g;
}

static struct g *take_woken(struct m *m, struct p *p, int64_t now) {
    struct g *g = gort__take_from_timers(m, &p->timers, now);
    if (!g) {
        p->tick.neighbour++;
        g = gort__take_from_timers(m, &neighbour_of(p)->timers, now - TIMER_GRACE);
    }
    return g ? g : gort__take_from_poller(m, now, now - POLL_PERIOD);
}

/* Timers and descriptors come first, but not every time, since they too could be endless. */
static struct g *choose_favour(struct m *m, struct p *p, int64_t now) {
    bool woken_first = p->tick.woken_streak++ < WOKEN_STREAK_LIMIT;
    struct g *g = woken_first ? take_woken(m, p, now) : NULL;
    if (!g) {
        p->tick.woken_streak = 0;
        g = repay_debt(p);
    }
    if (!g) {
        p->tick.debt_streak = 0;
        g = favour_the_neglected(p, now);
    }
    return g || woken_first ? g : take_woken(m, p, now);
}

struct g *gort__tick(struct m *m, struct p *p) {
    int64_t now = gort__os_now();
    store_relaxed(&p->clock, now);
    plan_next_round(p, now);

    uint64_t switches = load_relaxed(&p->switches);
    if (switches == p->tick.favoured_switch && p->debt == 0 && gort__p_has_work(p)) {
        return NULL;
    }
    struct g *g = choose_favour(m, p, now);
    if (g) {
        p->tick.favoured_switch = switches + 1;
    }
    return g;
}
