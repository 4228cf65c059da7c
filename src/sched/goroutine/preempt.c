#include "sched/goroutine/preempt.h"

#include "sched/goroutine/signals.h"
#include "sched/goroutine/switch.h"
#include "sched/keep/keep.h"
#include "sched/proc/detached.h"
#include "sched/proc/idle.h"
#include "sched/proc/ready.h"
#include "sched/proc/retake.h"
#include "sched/proc/sleep.h"
#include "sched/proc/threads.h"
#include "sched/state/global.h"
#include "sched/state/observe.h"

static void clear_requests(struct m *m) {
    atomic_fetch_and(&m->attention, ~(unsigned)(M_PREEMPT | M_OVERDUE | M_NO_P | M_DETACHED));
    m->spared_in_libc = false;
    m->detached_for = 0;
    m->detached_calls = 0;
}

void gort__drop_requests(struct m *m) {
    clear_requests(m);
    gort__signals_disarm(m);
}

/* For a G that has come by a P other than through a switch. */
static void resume(struct p *p, struct g *g, enum g_state from, enum lane lane) {
    gort__g_move(g, from, G_RUNNING);
    gort__latency_end(p, g);
    gort__p_begin_turn(p, lane);
    add_owned(&p->switches, 1);
    gort__trace(TRACE_RUN, p, g, 0);
}

static void end_slice(struct p *p, struct g *g) {
    add_owned(&p->counters.preemptions, 1);
    store_relaxed(&p->tick_at, 0);
    store_relaxed(&g->keeps_blocking, false);
    gort__trace(TRACE_PREEMPT, p, g, 0);
}

/* ---- At a call that may park ---- */

static void regain_p(struct m *m, struct g *self) {
    gort__sched_lock();
    struct p *p = gort__p_take_idle_locked();
    gort__sched_unlock();
    if (p) {
        gort__m_bind(m, p);
        resume(p, self, G_SYSCALL, LANE_READY);
        return;
    }
    gort__keep_if_needed(self);
    gort__g_move(self, G_SYSCALL, G_RUNNABLE);
    gort__latency_begin_surely(self);
    gort__queue_global(self, false);
    gort__switch_to_g0(self);
}

static void yield_as_long(struct p *p, struct g *self) {
    end_slice(p, self);
    gort__keep_if_needed(self);
    gort__g_move(self, G_RUNNING, G_RUNNABLE);
    gort__latency_begin_surely(self);
    gort__queue_global(self, true);
    gort__switch_to_g0(self);
}

void gort__make_way(struct g *self) {
    struct m *m = self->m;
    struct p *p = load_relaxed(&m->p);
    bool must = gort__must_make_way(m);
    gort__drop_requests(m);
    if (!p) {
        regain_p(m, self);
    } else if (must) {
        yield_as_long(p, self);
    }
}

/* ---- Anywhere ---- */

static void wait_as_preempted_and_unlock(struct m *m, struct g *g, enum g_state from) {
    gort__g_move(g, from, G_PREEMPTED);
    gort__latency_begin_surely(g);
    gort__global_put_locked(GLOBAL_PREEMPTED, g);
    clear_requests(m);
    /* If another P is idle, it waits only for a thread, and this one will do. */
    struct p *idle = gort__p_take_idle_locked();
    if (idle) {
        gort__p_release_locked(idle);
    }
    gort__sched_unlock();
    gort__signals_disarm(m);
    gort__m_await_p(m);
    struct p *p = load_relaxed(&m->p);
    store_relaxed(&p->long_switch, load_relaxed(&p->switches) + 1);
    resume(p, g, G_PREEMPTED, LANE_LONG);
    gort__signals_arm_early(m);
}

static void regain_p_in_place(struct m *m, struct g *g) {
    gort__sched_lock();
    atomic_fetch_add(&gort__sched.counters.preemptions, !gort__sched.idle_ps);
    wait_as_preempted_and_unlock(m, g, G_SYSCALL);
}

/* The heir does not run before sched.lock is released, so until then the P is still ours. */
static void give_up_p_in_place(struct m *m, struct p *p, struct g *g) {
    int64_t now = gort__os_now();
    gort__sched_lock();
    bool wants_fresh_m = gort__p_needs_fresh_m_locked(p, now);
    if (!gort__p_pass_locked(p, wants_fresh_m)) {
        gort__sched_unlock();
        atomic_fetch_and(&m->attention, ~(unsigned)(M_OVERDUE | (wants_fresh_m ? 0 : M_PREEMPT)));
        return;
    }
    p->lanes.took_thread = true;
    gort__threads_note_taken(g);
    end_slice(p, g);
    gort__trace(TRACE_STOP, p, g, G_PREEMPTED);
    gort__m_unbind(m);
    gort__sched.yields_cpu = true;
    wait_as_preempted_and_unlock(m, g, G_RUNNING);
}

/* If a G that keeps blocking kept the P, the monitor would only have to notice that again. */
static void go_on_detached(struct m *m, struct g *g) {
    if (gort__detached_pay(m)) {
        atomic_fetch_and(&m->attention, ~(unsigned)M_OVERDUE);
        return;
    }
    regain_p_in_place(m, g);
    if (load_relaxed(&g->keeps_blocking) && !(load_relaxed(&m->attention) & M_FREEZE)) {
        struct p *p = gort__m_lose_p(m);
        atomic_fetch_or(&m->attention, M_DETACHED);
        add_owned(&p->counters.handoffs, 1);
        gort__p_hand_off(p);
        gort__signals_arm(m);
    }
}

void gort__make_way_in_place(struct m *m) {
    struct p *p = load_relaxed(&m->p);
    struct g *g = load_relaxed(&m->g);
    if (load_relaxed(&m->attention) & M_DETACHED) {
        go_on_detached(m, g);
    } else if (!p) {
        regain_p_in_place(m, g);
    } else if (gort__must_make_way(m)) {
        give_up_p_in_place(m, p, g);
    } else {
        clear_requests(m);
    }
}
