/* goroutine.c: the calls by which a goroutine looks after itself. */
#include "os/wait.h"
#include "sched/goroutine/pick.h"
#include "sched/goroutine/switch.h"
#include "sched/goroutine/weigh.h"
#include "sched/keep/keep.h"
#include "sched/proc/ready.h"
#include "sched/state/global.h"

/* The caller's newest child goes before it, whichever lane's turn it is. */
static NOINLINE void start_child(struct p *p, const struct g *self) {
    const struct newg *newest = gort__newq_slot(&p->newq, load_relaxed(&p->newq.tail) - 1);
    if (newest->parent_id == self->origin.id && !load_relaxed(&p->lanes.holds_reserve) &&
        (newest = gort__newq_pop(&p->newq))) {
        gort__queue_local(p, gort__life_begin(p, newest));
    }
}

/* With nobody behind it in its lane, a yield is most likely a wait for somebody in another. */
static NOINLINE void yield_to_other_lanes(struct p *p) {
    if (gort__p_has_newgs(p) || gort__global_has_work() ||
        load_relaxed(&gort__sched.thread_wanted)) {
        p->lanes.yielded_alone = true;
        store_relaxed(&p->tick_at, 0);
    }
}

void gort_yield(void) {
    struct g *self = gort__enter_with_p();
    if (unlikely(!self->m)) {
        gort__leave(self);
        gort__os_yield();
        return;
    }
    struct p *p = gort__p_of(self);
    if (unlikely(gort__newq_count(&p->newq) > 0)) {
        start_child(p, self);
    }
    if (unlikely(gort__tick_is_due(p))) {
        gort__weigh_turn(p, self);
    }
    gort__keep_if_needed(self);
    gort__g_move(self, G_RUNNING, G_RUNNABLE);
    gort__latency_begin(p, self);
    if (unlikely(!gort__g_fits_ring(self))) {
        gort__queue_global(self, false);
    } else {
        bool would_overtake = !gort__tick_is_due(p) && gort__ring_is_short(p);
        struct g *woken = would_overtake ? gort__runq_take_next(&p->runq) : NULL;
        if (unlikely(woken)) {
            gort__queue_local(p, woken);
        } else if (unlikely(gort__runq_is_empty(&p->runq))) {
            yield_to_other_lanes(p);
        }
        gort__queue_local(p, self);
    }
    gort__switch_away(self);
    gort__leave(self);
}

void gort_checkpoint(void) {
    gort__checkpoint();
}

/* It may be reached from the user's signal handler, or from a callback of gort_scan_stacks. */
void gort_prologue_check(void) {
    struct m *m = gort__current_m();
    if (m && unlikely(load_relaxed(&m->attention) & (M_PREEMPT | M_NO_P)) &&
        !load_relaxed(&m->inside)) {
        gort__leave(gort__enter_as(ENTRY_PROLOGUE));
    }
}

uint64_t gort_id(void) {
    return gort__self()->origin.id;
}
