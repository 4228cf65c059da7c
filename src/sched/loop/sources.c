#include "sched/loop/sources.h"

#include "sched/event/poller.h"
#include "sched/event/timer.h"
#include "sched/goroutine/pick.h"
#include "sched/proc/ready.h"
#include "sched/state/global.h"

/* The first goes ahead of the ring, since it has been waiting for the world rather than for a P. */
static struct g *run_first(struct m *m, struct g_list *woken) {
    struct g *first = woken->first;
    if (!first) {
        return NULL;
    }
    if (first->tied) {
        gort__ready_all(&m->g0, woken);
        return gort__pick_started(load_relaxed(&m->p));
    }
    gort__g_list_take(woken);
    gort__ready_all(&m->g0, woken);
    gort__trace(TRACE_READY, load_relaxed(&m->p), &m->g0, first->origin.id);
    gort__g_move(first, G_WAITING, G_RUNNABLE);
    atomic_fetch_or(&first->state, 0); /* in place of the dequeuing that hold.h relies on */
    return first;
}

struct g *gort__take_from_timers(struct m *m, struct timers *timers, int64_t now) {
    struct g_list woken = {0};
    gort__timers_run(&m->g0, timers, now, &woken);
    return run_first(m, &woken);
}

struct g *gort__take_from_poller(struct m *m, int64_t now, int64_t since) {
    struct g_list woken = {0};
    if (gort__poller_is_unattended(since)) {
        gort__poller_poll(now, &woken);
    }
    return run_first(m, &woken);
}

struct g *gort__take_from_global(struct p *p, uint32_t extra) {
    if (gort__global_count(GLOBAL_READY) == 0) {
        return NULL;
    }
    struct g_list batch = {0};
    struct g_list *queue = &gort__sched.queues[GLOBAL_READY];
    gort__sched_lock();
    uint32_t share = queue->count / (uint32_t)gort__proc_count();
    while (batch.count < share && batch.count < extra && queue->count > 1) {
        gort__g_list_append(&batch, gort__g_list_take(queue));
    }
    struct g *last = gort__global_take_locked(GLOBAL_READY);
    gort__sched_unlock();
    if (!last) {
        return NULL;
    }
    gort__g_list_append(&batch, last);
    struct g *first = gort__g_list_take(&batch);
    for (struct g *g; (g = gort__g_list_take(&batch));) {
        gort__queue_local(p, g);
    }
    return first;
}

struct g *gort__take_global_newg(struct p *p, uint32_t most) {
    return gort__newq_global_take(&p->newq, most) ? gort__pick_newg(p) : NULL;
}

struct g *gort__take_long(struct p *p) {
    /* Each kind is served in proportion to its length, as if they were one queue. */
    uint32_t total = gort__global_long_count();
    if (total == 0) {
        return NULL;
    }
    bool preempted_first =
        gort__random_below(&p->random, total) < gort__global_count(GLOBAL_PREEMPTED);
    struct g *g = gort__global_take(preempted_first ? GLOBAL_PREEMPTED : GLOBAL_LONG);
    if (!g) {
        g = gort__global_take(preempted_first ? GLOBAL_LONG : GLOBAL_PREEMPTED);
    }
    if (g) {
        p->tick.long_served = load_relaxed(&p->clock);
        store_relaxed(&p->long_switch, load_relaxed(&p->switches) + 1);
    }
    return g;
}
