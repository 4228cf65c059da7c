/* stats.c: gort_read_stats. It adds up the counters that each P keeps, and counts goroutines and
 * threads by what they are doing. */
#include "sched/runtime/stats.h"

#include <string.h>

#include "sched/goroutine/enter.h"
#include "sched/keep/keep.h"
#include "sched/proc/threads.h"
#include "sched/state/start.h"
#include "sched/state/work.h"

static void add_counters(struct totals *totals, const struct counters *counters) {
    totals->spawns += load_acquire(&counters->spawns);
    totals->steals += load_relaxed(&counters->steals);
    totals->preemptions += load_relaxed(&counters->preemptions);
    totals->handoffs += load_relaxed(&counters->handoffs);
    totals->objects += load_acquire(&counters->objects);
}

struct totals gort__totals(void) {
    struct totals totals = {0};
    for (int i = 0; i < load_acquire(&gort__sched.most_procs); i++) {
        totals.exits += load_acquire(&gort__procs[i]->counters.exits);
    }
    for (int i = 0; i < load_acquire(&gort__sched.most_procs); i++) {
        totals.switches += load_relaxed(&gort__procs[i]->switches);
        add_counters(&totals, &gort__procs[i]->counters);
    }
    add_counters(&totals, &gort__sched.counters);
    return totals;
}

/* ---- The figures that are more than a sum ---- */

/* Weighing the stacks may have one part in this many of a caller's time. */
enum { REST_PER_WEIGHING = 100 };

/* Relaxed: callers that race each store a recent answer. */
static struct {
    _Atomic uint64_t reserved, resident;
    _Atomic int64_t good_until;
} weight;

static uint64_t rest_of(uint64_t whole, uint64_t part) {
    return whole > part ? whole - part : 0;
}

static uint64_t count_queued(void) {
    uint64_t count = 0;
    FOR_EACH_P(p) {
        count += gort__p_queued(p, PRIORITY_BACKGROUND) + (load_relaxed(&p->runq.next) != NULL);
    }
    return count;
}

static uint64_t *count_for(const struct m *m, gort_stats *stats) {
    const struct g *g = load_relaxed(&m->g);
    if (g == &m->g0) {
        return load_relaxed(&m->awaits_tied) ? &stats->threads_locked : &stats->threads_idle;
    }
    enum g_state state = gort__g_state(g);
    return state == G_SYSCALL     ? &stats->threads_in_calls
           : state == G_PREEMPTED ? &stats->threads_preempted
                                  : &stats->threads_running;
}

/* Divides the goroutines and threads by state. It looks at each P and each M, but not at each
 * goroutine, and stops none of them. */
static void count_by_state(gort_stats *stats) {
    uint64_t m_count = 0;
    FOR_EACH_M(m) {
        if (load_relaxed(&m->thread_id) != 0) {
            ++*count_for(m, stats);
            m_count += !m->is_main;
        }
    }
    stats->threads_own = rest_of(stats->threads, m_count);
    stats->thread_limit = (uint64_t)gort__threads_limit();
    stats->thread_limit_ns = load_relaxed(&gort__sched.time_at_limit);
    stats->goroutines_running = stats->threads_running;
    stats->goroutines_in_calls = stats->threads_in_calls;
    stats->goroutines_runnable = count_queued();
    stats->goroutines_waiting =
        rest_of(stats->goroutines, stats->goroutines_running + stats->goroutines_in_calls +
                                       stats->goroutines_runnable);
}

static void add_waits(gort_stats *stats) {
    for (int i = 0; i < load_acquire(&gort__sched.most_procs); i++) {
        for (int bucket = 0; bucket < GORT_WAIT_BUCKETS; bucket++) {
            stats->waits[bucket] += load_relaxed(&gort__procs[i]->waits.counts[bucket]);
        }
        stats->waits_ns += load_relaxed(&gort__procs[i]->waits.ns);
    }
}

/* It may repeat an answer that is up to a second old. */
static void weigh_stacks(gort_stats *stats) {
    int64_t before = gort__os_now();
    if (before >= load_relaxed(&weight.good_until)) {
        struct stack_usage usage = gort__stacks_usage();
        store_relaxed(&weight.reserved, usage.reserved);
        store_relaxed(&weight.resident, usage.resident);
        int64_t rest = (gort__os_now() - before) * REST_PER_WEIGHING;
        store_relaxed(&weight.good_until, before + gort__earlier(rest, SECOND));
    }
    stats->stack_reserved = load_relaxed(&weight.reserved);
    stats->stack_resident = load_relaxed(&weight.resident);
}

static void add_keeps(gort_stats *stats) {
    struct keep_census census;
    gort__keep_census(&census);
    stats->threads_kept = census.now;
    stats->keeps = census.so_far;
    gort__format(stats->kept_by, sizeof stats->kept_by, "%s", census.chief);
}

SIM_REPLACES void gort_read_stats(gort_stats *out, size_t size) {
    struct g *self = gort__enter();
    struct totals totals = gort__totals();
    gort_stats stats = {
        .goroutines = totals.spawns - totals.exits,
        .threads = (uint64_t)atomic_load(&gort__sched.thread_count),
        .spawns = totals.spawns,
        .switches = totals.switches,
        .steals = totals.steals,
        .preemptions = totals.preemptions,
        .handoffs = totals.handoffs,
    };
    count_by_state(&stats);
    add_waits(&stats);
    add_keeps(&stats);
    gort__leave(self);
    /* Outside the runtime, since it may take long enough for the caller to lose its P. */
    gort__runtime_hold();
    weigh_stacks(&stats);
    gort__runtime_let_go();
    memset(out, 0, size); /* a later version's fields */
    memcpy(out, &stats, size < sizeof stats ? size : sizeof stats);
}
