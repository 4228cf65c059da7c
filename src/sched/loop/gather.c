#include "sched/loop/gather.h"

#include "sched/event/poller.h"
#include "sched/event/timer.h"
#include "sched/loop/steal.h"
#include "sched/proc/ready.h"
#include "sched/state/global.h"

/* How often the busy Ps, between them, ask the kernel for events. */
#define POLL_PERIOD MILLISECOND
/* By when a P's own M would have fired a timer, if it were not stuck in a long goroutine. */
#define TIMER_GRACE (50 * MICROSECOND)

enum { ROUND = RUNQ_SLOTS / 2 };

void gort__gather_timers(struct m *m, struct timers *timers, int64_t now) {
    while (unlikely(gort__timers_next(timers) <= now)) {
        struct g_list woken = {0};
        gort__timers_run(&m->g0, timers, now, &woken);
        gort__ready_all(&m->g0, &woken);
    }
}

/* The ring and GLOBAL_READY together are one queue, served a round at a time. When the Gs that were
 * fetched for a round have had their turns, those that have joined the ring since go to the back of
 * the global queue. A round fits in the half of the ring that never spills, so nobody who has been
 * fetched is sent back. */
static void gather_global(struct p *p) {
    uint32_t waiting = gort__global_count(GLOBAL_READY);
    if (likely(waiting == 0)) {
        return;
    }
    uint32_t share =
        (uint32_t)gort__earlier((waiting - 1) / (uint32_t)gort__proc_count() + 1, ROUND);
    if (gort__runq_length(&p->runq) + share > ROUND) {
        if (load_relaxed(&p->runq.head) < p->lanes.round_end) {
            return;
        }
        gort__ring_spill(p, 0, NULL);
    }
    struct g_list *queue = &gort__sched.queues[GLOBAL_READY];
    gort__sched_lock();
    for (struct g *g; share > 0 && (g = gort__g_list_take(queue)); share--) {
        gort__prefetch_sleeper(g);
        gort__runq_push(&p->runq, g);
    }
    atomic_store(&gort__sched.queued[GLOBAL_READY], queue->count);
    gort__sched_unlock();
    p->lanes.round_end = load_relaxed(&p->runq.tail);
}

/* A P that is idle for want of a thread may have work. And a P that is about to spend a slice on a
 * long G will not steal meanwhile, so it does so first. */
static void help(struct p *p, struct p *neighbour) {
    bool is_due = gort__p_state(neighbour) == P_IDLE
                      ? load_relaxed(&gort__sched.thread_wanted)
                      : !gort__p_has_work(p) && gort__global_long_count() > 0;
    if (is_due && gort__p_has_work(neighbour)) {
        gort__steal_patiently(p, &neighbour, 1);
    }
}

/* Each of the active Ps in turn, of which p is one. */
static struct p *next_neighbour(struct p *p) {
    struct p *neighbour;
    do {
        neighbour = &gort__procs[++p->lanes.neighbour % (uint32_t)gort__proc_count()];
    } while (!gort__p_is_active(neighbour));
    return neighbour;
}

void gort__gather(struct m *m, struct p *p, int64_t now) {
    gort__gather_timers(m, &p->timers, now);
    gather_global(p);

    struct p *neighbour = next_neighbour(p);
    if (neighbour != p) {
        gort__gather_timers(m, &neighbour->timers, now - TIMER_GRACE);
        help(p, neighbour);
    }

    if (gort__poller_is_unattended(gort__p_has_work(p) ? now - POLL_PERIOD : NEVER)) {
        struct g_list woken = {0};
        gort__poller_poll(now, &woken);
        gort__ready_all(&m->g0, &woken);
    }
}
