/* census.c: counts goroutines and threads by what they are doing, without stopping any. */
#include "sched/runtime/census.h"

#include "os/clock.h"
#include "sched/proc/threads.h"
#include "sched/state/work.h"

/* Weighing the stacks may have one part in this many of a caller's time. */
enum { WEIGHING_THRIFT = 100 };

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

static uint64_t *holder_of(const struct m *m, gort_stats *stats) {
    const struct g *g = load_relaxed(&m->g);
    if (g == &m->g0) {
        return load_relaxed(&m->awaits_tied) ? &stats->threads_locked : &stats->threads_idle;
    }
    enum g_state state = gort__g_state(g);
    return state == G_SYSCALL     ? &stats->threads_in_calls
           : state == G_PREEMPTED ? &stats->threads_preempted
                                  : &stats->threads_running;
}

void gort__census_take(gort_stats *stats) {
    uint64_t m_count = 0;
    FOR_EACH_M(m) {
        if (load_relaxed(&m->thread_id) != 0) {
            ++*holder_of(m, stats);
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

void gort__census_add_waits(gort_stats *stats) {
    for (int i = 0; i < load_acquire(&gort__sched.most_procs); i++) {
        for (int bucket = 0; bucket < GORT_WAIT_BUCKETS; bucket++) {
            stats->waits[bucket] += load_relaxed(&gort__procs[i]->waits.counts[bucket]);
        }
        stats->waits_ns += load_relaxed(&gort__procs[i]->waits.ns);
    }
}

void gort__census_weigh_stacks(gort_stats *stats) {
    int64_t before = gort__os_now();
    if (before >= load_relaxed(&weight.good_until)) {
        struct stack_usage usage = gort__stacks_usage();
        store_relaxed(&weight.reserved, usage.reserved);
        store_relaxed(&weight.resident, usage.resident);
        int64_t rest = (gort__os_now() - before) * WEIGHING_THRIFT;
        store_relaxed(&weight.good_until, before + gort__earlier(rest, SECOND));
    }
    stats->stack_reserved = load_relaxed(&weight.reserved);
    stats->stack_resident = load_relaxed(&weight.resident);
}
