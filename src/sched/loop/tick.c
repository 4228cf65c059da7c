/* tick.c: the scheduling policy. A P shares its time equally among the lanes that have work.
 *
 * At each tick it charges the time that has passed to the lane that ran, brings in everything that
 * has become runnable, and chooses the lane with work that has used least. A lane with no work
 * saves up nothing. Until the next tick, goroutines switch to each other within that lane (pick.h).
 *
 * So a goroutine waits for the work ahead of it in its own lane, and for as much again from each
 * other lane that is busy. What the others do, and how many of them there are, does not matter.
 *
 * Reading the clock would double the cost of a switch. So ticks are spaced by a count of switches,
 * which adapts so that they come about TICK_PERIOD apart. If turns suddenly grow long, the monitor
 * calls for a tick. */
#include "sched/loop/tick.h"

#include "sched/goroutine/pick.h"
#include "sched/loop/gather.h"
#include "sched/proc/ready.h"
#include "sched/proc/threads.h"
#include "sched/state/global.h"

/* A few hundred times what a tick costs. */
#define TICK_PERIOD (20 * MICROSECOND)
/* How long LANE_NEW runs newest first, before what has lain beneath goes to the backlog. Each time
 * a fork-join tree opens one more branch, whose stacks are in use beside the others'. */
#define NEWEST_FIRST_TIME (2 * MILLISECOND)

enum {
    MOST_SWITCHES_APART = 512,
    CROWD = 4,        /* preempted threads for each P */
    DEAREST_START = 9 /* slices */
};

/* The lanes of ordinary new goroutines, and those in which one G can switch to the next. */
#define STARTING (LANE_BIT(LANE_NEW) | LANE_BIT(LANE_BACKLOG))
#define LOCAL (LANE_BIT(LANE_READY) | STARTING)

/* ---- Accounting for the time since the last tick ---- */

static void adapt_spacing(struct p *p, enum lane lane, int64_t elapsed) {
    int64_t turns = (int64_t)(load_relaxed(&p->switches) + 1 - p->lanes.first_switch);
    if (turns > 0) {
        int64_t fitting = gort__earlier(turns, MOST_SWITCHES_APART) * TICK_PERIOD / (elapsed + 1);
        int64_t most = gort__earlier(2 * (int64_t)p->lanes.spacing[lane] + 1, MOST_SWITCHES_APART);
        p->lanes.spacing[lane] = (uint32_t)gort__earlier(fitting, most);
    }
}

/* A new goroutine that is stopped in place occupies a thread until it ends. Its lane pays a slice
 * for each crowd of those, so that long jobs tend to finish before more of them start. */
static int64_t price_of_a_thread(void) {
    int64_t crowds = gort__global_count(GLOBAL_PREEMPTED) / (CROWD * (uint32_t)gort__proc_count());
    return gort__earlier(crowds, DEAREST_START) * gort__options.slice_ns;
}

/* Newest first walks a tree on a few warm stacks, but would starve whatever lies beneath while
 * spawning goes on. Those that have stayed buried move to the backlog. So do the siblings of a G
 * that has used up a slice, which are likely to do the same. */
static void unbury(struct p *p, int64_t elapsed) {
    struct lanes *lanes = &p->lanes;
    uint64_t spawns = load_relaxed(&p->counters.spawns);
    lanes->newest_first += spawns != lanes->spawns_seen || lanes->took_thread ? elapsed : 0;
    lanes->spawns_seen = spawns;
    if (lanes->newest_first >= NEWEST_FIRST_TIME) {
        gort__newq_global_put_below(&p->newq, lanes->buried_below);
        lanes->newest_first = 0;
        lanes->in_branch = false;
    }
}

/* The backlog holds the roots of subtrees, so it may open only one branch at a time. */
static void mind_new_goroutines(struct p *p, enum lane ran, int64_t elapsed) {
    struct lanes *lanes = &p->lanes;
    int64_t tail = load_relaxed(&p->newq.tail);
    if (gort__newq_count(&p->newq) <= 0) {
        lanes->newest_first = 0;
        lanes->in_branch = false;
    } else {
        lanes->in_branch = (lanes->in_branch || ran == LANE_BACKLOG) && tail > lanes->branch_base;
        lanes->buried_below = gort__earlier(lanes->buried_below, tail);
        if (ran == LANE_NEW) {
            unbury(p, elapsed);
        }
    }
    if (lanes->newest_first == 0) {
        lanes->buried_below = tail;
    }
}

/* Returns the lane that ran. */
static enum lane settle_accounts(struct p *p, int64_t now) {
    struct lanes *lanes = &p->lanes;
    enum lane ran = lanes->current;
    int64_t elapsed = gort__lanes_change(lanes, LANE_NONE, now);
    if (lanes->took_thread && (LANE_BIT(ran) & STARTING)) {
        lanes->used[ran] += price_of_a_thread();
    }
    adapt_spacing(p, ran, elapsed);
    mind_new_goroutines(p, ran, elapsed);
    lanes->took_thread = false;
    return ran;
}

/* ---- Choosing a lane ---- */

static unsigned lanes_with_work(const struct p *p) {
    const bool has_work[LANE_NONE] = {
        [LANE_READY] = gort__runq_length(&p->runq) > 0,
        [LANE_LOCKED] = gort__global_count(GLOBAL_LOCKED) > 0,
        [LANE_CALLBACK] = gort__newq_global_count(NEWGS_CALLBACKS) > 0,
        [LANE_NEW] = gort__newq_count(&p->newq) > 0,
        [LANE_BACKLOG] = !p->lanes.in_branch && (gort__newq_count(&p->backlog) > 0 ||
                                                 gort__newq_global_count(NEWGS_BACKLOG) > 0),
        [LANE_HEAVY] = gort__global_count(GLOBAL_HEAVY) > 0,
        [LANE_LONG] = gort__global_long_count() > 0,
    };
    unsigned busy = 0;
    for (enum lane lane = 0; lane < LANE_NONE; lane++) {
        busy |= has_work[lane] ? LANE_BIT(lane) : 0;
    }
    return busy;
}

/* Returns the one of `candidates` that has used least, and counts everybody's use from there. */
static enum lane least_used(struct lanes *lanes, unsigned candidates) {
    enum lane chosen = LANE_NONE;
    int64_t least = NEVER;
    for (enum lane lane = 0; lane < LANE_NONE; lane++) {
        if ((candidates & LANE_BIT(lane)) && lanes->used[lane] < least) {
            chosen = lane;
            least = lanes->used[lane];
        }
    }
    for (enum lane lane = 0; lane <= LANE_NONE; lane++) {
        lanes->used[lane] = lanes->used[lane] > least ? lanes->used[lane] - least : 0;
    }
    return chosen;
}

/* A G just woken runs in its waker's time, but a chain of those outlasts no more than one tick. */
static struct g *take_heir(struct p *p) {
    struct g *next = gort__runq_take_next(&p->runq);
    p->lanes.next_inherited = next && !p->lanes.next_inherited;
    if (next && !p->lanes.next_inherited) {
        gort__queue_local(p, next);
        return NULL;
    }
    return next;
}

/* ---- Starting its turn ---- */

/* Returns NULL if another P has got there first. */
static struct g *take_from(struct p *p, enum lane lane) {
    struct newg callback;
    struct g *g;
    switch (lane) {
    case LANE_LOCKED:
        return gort__global_take(GLOBAL_LOCKED);
    case LANE_CALLBACK:
        return gort__newq_global_take(NEWGS_CALLBACKS, &callback) ? gort__life_begin(p, &callback)
                                                                  : NULL;
    case LANE_BACKLOG:
        if (gort__newq_count(&p->backlog) <= 0) {
            gort__newq_global_take_share(&p->backlog);
        }
        add_owned(&p->lanes.backlog_turns, 1);
        p->lanes.branch_base = load_relaxed(&p->newq.tail);
        p->lanes.open = LANE_BIT(lane);
        return gort__pick(p);
    case LANE_HEAVY:
        return gort__global_take(GLOBAL_HEAVY);
    case LANE_LONG:
        gort__sched_lock();
        g = gort__global_take_older_locked(GLOBAL_PREEMPTED, GLOBAL_LONG);
        gort__sched_unlock();
        store_relaxed(&p->long_switch, g ? load_relaxed(&p->switches) + 1 : 0);
        return g;
    default:
        p->lanes.open = LANE_BIT(lane);
        return gort__pick(p);
    }
}

/* With no rival there is nothing to account for, so the turn may stray into the P's other lanes. */
static void begin_turn(struct p *p, enum lane lane, unsigned busy, unsigned allowed) {
    struct lanes *lanes = &p->lanes;
    unsigned own = LANE_BIT(lane) & LOCAL;
    unsigned others = own && (busy & ~own) == 0 ? LANE_BIT(LANE_READY) | LANE_BIT(LANE_NEW) : 0;
    lanes->open = (own | others) & allowed;
    lanes->current = lane;
    lanes->first_switch = load_relaxed(&p->switches) + 1;
    store_relaxed(&p->tick_at, load_relaxed(&p->switches) + (own ? lanes->spacing[lane] : 0U));
}

/* An M that is one of the last few leaves new goroutines to the others (threads.h). */
static unsigned allowed_lanes(struct p *p) {
    if (likely(gort__threads_may_start(p))) {
        return ~0U;
    }
    if (gort__threads_are_exhausted()) { /* otherwise another is on its way */
        gort__newq_global_put_all(&p->backlog);
        gort__newq_global_put_all(&p->newq);
    }
    return ~STARTING;
}

struct g *gort__tick(struct m *m, struct p *p) {
    int64_t now = gort__os_now();
    store_relaxed(&p->clock, now);
    add_owned(&p->lanes.ticks, 1);
    enum lane lane = settle_accounts(p, now);
    bool yielded_alone = p->lanes.yielded_alone;
    p->lanes.yielded_alone = false;

    gort__gather(m, p, now);
    struct g *g = take_heir(p);
    unsigned allowed = allowed_lanes(p);
    unsigned busy = lanes_with_work(p) & allowed;
    if (yielded_alone && gort__runq_length(&p->runq) == 1 && busy != LANE_BIT(LANE_READY)) {
        busy &= ~LANE_BIT(LANE_READY);
        allowed &= ~LANE_BIT(LANE_READY);
    }

    for (unsigned untried = busy; !g && untried; untried &= ~LANE_BIT(lane)) {
        lane = least_used(&p->lanes, untried);
        g = take_from(p, lane);
    }
    begin_turn(p, g ? lane : LANE_NONE, busy, allowed);
    return g;
}
