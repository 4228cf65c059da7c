/* stats.c: adds up the counters that each P keeps, for gort_read_stats. */
#include "sched/runtime/stats.h"

#include <string.h>

#include "sched/goroutine/enter.h"
#include "sched/keep/keep.h"
#include "sched/runtime/census.h"
#include "sched/state/start.h"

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
    gort__census_take(&stats);
    gort__census_add_waits(&stats);
    add_keeps(&stats);
    gort__leave(self);
    /* Outside the runtime, since it may take long enough for the caller to lose its P. */
    gort__runtime_hold();
    gort__census_weigh_stacks(&stats);
    gort__runtime_let_go();
    memset(out, 0, size); /* a later version's fields */
    memcpy(out, &stats, size < sizeof stats ? size : sizeof stats);
}
