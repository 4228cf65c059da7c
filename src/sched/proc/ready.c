/* ready.c: putting a goroutine in the lane that the policy chooses.
 *
 * There is no global queue. A thread that has no P adds to the lanes of each active P in turn, and
 * the work is then stolen or evened out like any other. */
#include "sched/proc/ready.h"

#include "sched/proc/priority.h"
#include "sched/state/held_locks.h"
#include "sched/state/span.h"

struct placing gort__place_of(const struct g *g, enum cause cause) {
    return gort__place_for((struct arrival){
        .cause = cause,
        .priority = g->priority,
        .turns = load_relaxed(&g->turns),
        .has_thread = g->tied || gort__g_state(g) == G_PREEMPTED,
        .is_awaited = gort__holds_locks(&g->held_locks) && gort__is_awaited(&g->held_locks),
    });
}

/* Not inlined, so that the thread-local's address outlives no switch. */
static NOINLINE struct p *any_p(void) {
    static THREAD_LOCAL uint32_t last;
    return gort__next_active_p(&last);
}

static void end_span_for_higher_priority(struct p *p, struct placing place) {
    if (place.priority > load_relaxed(&p->span.priority) || place.lane == LANE_OWNER) {
        gort__call_for_tick(p);
    }
}

static void offer_from_outside(struct p *p, struct placing place) {
    end_span_for_higher_priority(p, place);
    gort__offer_work_on(p);
    if (place.priority > PRIORITY_BACKGROUND) {
        gort__displace_soon();
    }
}

/* If only its own thread can run g, gives that thread an idle P. Waking a spinner to find g and
 * pass its P on would take two wake-ups. */
static bool give_idle_p(struct g *g, struct placing place) {
    if (!(LANE_BIT(place.lane) & LANES_WITH_THREADS) ||
        load_relaxed(&gort__sched.idle_p_count) == 0) {
        return false;
    }
    gort__sched_lock();
    struct p *p = gort__p_take_idle_for_locked(place.priority);
    if (p) {
        gort__span_open_for(p, place);
        gort__resume_on_thread_locked(g->m, p);
    }
    gort__sched_unlock();
    return p != NULL;
}

void gort__queue(struct p *p, struct g *g, enum cause cause) {
    struct placing place = gort__place_of(g, cause);
    if (give_idle_p(g, place)) {
        return;
    }
    if (!p) {
        do {
            p = any_p();
        } while (!gort__lanes_put(&p->lanes[place.priority], place.lane, g));
        offer_from_outside(p, place);
    } else if (place.priority == PRIORITY_NORMAL && place.lane == LANE_WOKEN) {
        gort__queue_in_ring(p, g);
    } else {
        gort__lanes_put(&p->lanes[place.priority], place.lane, g);
        end_span_for_higher_priority(p, place);
    }
}

bool gort__queue_newg(struct p *p, struct placing place, const struct newg *newg) {
    struct p *target = p ? p : any_p();
    if (!gort__lanes_put_newg(&target->lanes[place.priority], place.lane, newg)) {
        target = gort__procs[0]; /* whose lanes are never closed */
        if (!gort__lanes_put_newg(&target->lanes[place.priority], place.lane, newg)) {
            return false;
        }
    }
    if (target == p) {
        end_span_for_higher_priority(p, place);
        struct m *m = load_relaxed(&p->m);
        if (load_relaxed(&m->g) != &m->g0) { /* as in gort__ready_all() */
            gort__offer_work();
        }
    } else {
        offer_from_outside(target, place);
    }
    return true;
}

/* ---- Waking ---- */

/* Returns false for a guest, which needs no P and is now on its way. */
static bool make_runnable(struct g *self, struct p *p, struct g *g) {
    gort__trace(TRACE_READY, p, self, g->origin.id);
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    g->origin.ready_at = gort__ready_time(p);
    if (!g->m) {
        gort__guest_wake(g);
        return false;
    }
    gort__latency_begin(p, g);
    return true;
}

/* A waker that is a g0 is firing timers or polling, and one with no P is outside the scheduler.
 * Both count as events. */
static enum cause cause_of_waking(const struct g *self, const struct p *p) {
    return p && self != &self->m->g0 ? CAUSE_GOROUTINE : CAUSE_EVENT;
}

static void wake(struct g *self, struct p *p, struct g *g, enum cause cause) {
    if (!make_runnable(self, p, g)) {
        return;
    }
    if (!p || !gort__g_fits_ring(g) || gort__shuffled(2) || !gort__runq_put_next(&p->runq, g)) {
        gort__queue(p, g, cause);
    }
    if (p) {
        gort__offer_work();
    }
}

SIM_REPLACES void gort__ready_slowly(struct g *self, struct g *g) {
    struct p *p = gort__p_of(self);
    wake(self, p, g, cause_of_waking(self, p));
}

SIM_REPLACES void gort__ready_owner(struct g *self, struct g *g) {
    struct p *p = gort__p_of(self);
    wake(self, p, g, CAUSE_LOCK);
}

SIM_REPLACES void gort__ready_all(struct g *self, struct g_list *list) {
    struct p *p = gort__p_of(self);
    enum cause cause = cause_of_waking(self, p);
    bool queued = false;
    for (struct g *g; (g = gort__g_list_take(list));) {
        if (make_runnable(self, p, g)) {
            gort__queue(p, g, cause);
            queued = true;
        }
    }
    /* g0 is about to run one of them itself, and offers what is left. */
    if (queued && cause == CAUSE_GOROUTINE) {
        gort__offer_work();
    }
}
