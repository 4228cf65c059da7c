/* goroutine.c: the calls by which a goroutine looks after itself. */
#include "os/wait.h"
#include "sched/goroutine/pick.h"
#include "sched/goroutine/switch.h"
#include "sched/proc/ready.h"
#include "sched/state/global.h"

/* With nothing else on this P, a yield is most likely a wait for something queued globally. */
static NOINLINE void look_further(struct p *p) {
    if (gort__global_has_work() || load_relaxed(&gort__sched.thread_wanted)) {
        p->tick.long_served = 0; /* a spent G need not wait for its time */
        store_relaxed(&p->tick_at, 0);
    }
}

/* Newgs come after the ring, where a yielder would keep them waiting. So one goes ahead of it. */
static NOINLINE void promote_newg(struct p *p) {
    struct g *g = load_relaxed(&p->runq.next) ? NULL : gort__pick_newg(p);
    if (g) {
        gort__runq_put_next(&p->runq, g);
    }
}

void gort_yield(void) {
    struct g *self = gort__enter_parking();
    if (unlikely(self->tied)) {
        if (!self->m) {
            gort__leave(self);
            gort__os_yield();
            return;
        }
        gort__g_move(self, G_RUNNING, G_RUNNABLE);
        gort__queue_global(self);
    } else {
        struct p *p = gort__p_of(self);
        if (unlikely(gort__newq_count(&p->newq) > 0)) {
            promote_newg(p);
        } else if (unlikely(gort__runq_is_empty(&p->runq))) {
            look_further(p);
        }
        gort__g_move(self, G_RUNNING, G_RUNNABLE);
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

void gort_lock_thread(void) {
    struct g *self = gort__enter();
    if (self->m) {
        self->thread_locks++;
        self->tied = true;
        self->m->locked = self;
    }
    gort__leave(self);
}

void gort_unlock_thread(void) {
    struct g *self = gort__enter();
    if (self->thread_locks > 0 && --self->thread_locks == 0) {
        self->tied = false;
        self->m->locked = NULL;
    }
    gort__leave(self);
}
