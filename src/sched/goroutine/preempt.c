/* preempt.c: a goroutine gives up its P, or finds another after losing one.
 *
 * There are two ways to do either. At a call that may park, the G joins a queue as if it had
 * yielded, and its thread goes on to run others. Anywhere else it may hold a lock of libc's or the
 * address of a thread-local, so it stops *in place*: its thread sleeps with it until another M
 * passes it a P. */
#include "sched/goroutine/preempt.h"

#include "sched/goroutine/signals.h"
#include "sched/goroutine/switch.h"
#include "sched/keep/keep.h"
#include "sched/policy/supply.h"
#include "sched/proc/detached.h"
#include "sched/proc/priority.h"
#include "sched/proc/ready.h"
#include "sched/proc/retake.h"
#include "sched/proc/sleep.h"

static void clear_requests(struct m *m) {
    unsigned were = atomic_fetch_and(
        &m->attention, ~(unsigned)(M_PREEMPT | M_OVERDUE | M_NO_P | M_DETACHED | M_DISPLACED));
    m->postponed_in_libc = false;
    m->detached_for = 0;
    m->detached_calls = 0;
    m->call.ended = 0;
    if (were & M_DISPLACED) {
        gort__displacement_end();
    }
}

void gort__drop_requests(struct m *m) {
    clear_requests(m);
    gort__signals_disarm(m);
}

/* For a G that has come by a P other than through a switch. A span is open for it. */
static void resume(struct p *p, struct g *g, enum g_state from) {
    gort__g_move(g, from, G_RUNNING);
    gort__latency_end(p, g);
    gort__turn_begin(p);
    gort__trace(TRACE_RUN, p, g, 0);
}

static void begin_wait(struct g *g, enum g_state from, enum g_state to) {
    gort__g_move(g, from, to);
    gort__latency_begin_surely(g);
    store_relaxed(&g->waiting_since, gort__os_now());
}

static void count_preemption(struct p *p, struct g *g) {
    add_owned(&p->counters.preemptions, 1);
    gort__g_note_blocked(g, false);
    gort__trace(TRACE_PREEMPT, p, g, 0);
}

/* ---- At a call that may park ---- */

static void regain_p(struct m *m, struct g *self) {
    struct placing place = gort__place_of(self, CAUSE_EVENT);
    struct p *p = NULL;
    if (load_relaxed(&gort__sched.idle_p_count) > 0) {
        gort__sched_lock();
        p = gort__p_take_idle_for_locked(place.priority);
        gort__sched_unlock();
    }
    if (p) {
        gort__m_bind(m, p);
        gort__span_open_for(p, place);
        resume(p, self, G_SYSCALL);
        return;
    }
    gort__keep_if_needed(self);
    begin_wait(self, G_SYSCALL, G_RUNNABLE);
    gort__queue(NULL, self, CAUSE_EVENT);
    gort__switch_to_g0(self);
}

static void yield_at_end_of_slice(struct p *p, struct g *self) {
    count_preemption(p, self);
    gort__call_for_tick(p);
    gort__keep_if_needed(self);
    begin_wait(self, G_RUNNING, G_RUNNABLE);
    gort__queue(p, self, CAUSE_SLICE);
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
        yield_at_end_of_slice(p, self);
    }
}

/* ---- Anywhere ---- */

static void await_p_in_place(struct m *m, struct g *g) {
    gort__signals_disarm(m);
    gort__m_await_p(m);
    resume(load_relaxed(&m->p), g, G_PREEMPTED);
}

static void regain_p_in_place(struct m *m, struct g *g) {
    begin_wait(g, G_SYSCALL, G_PREEMPTED);
    clear_requests(m);
    if (load_relaxed(&gort__sched.idle_p_count) == 0) {
        atomic_fetch_add(&gort__sched.counters.preemptions, 1);
    }
    gort__queue(NULL, g, CAUSE_SLICE);
    await_p_in_place(m, g);
}

/* Passes the P to another M, and sleeps in LANE_PREEMPTED. That M does not run before sched.lock is
 * released, so until then the P is still ours to queue on. */
static void give_up_p_in_place(struct m *m, struct p *p, struct g *g) {
    gort__turn_end(p, g);
    p->span.preempted = gort__lanes_count(p->span.lanes, LANE_PREEMPTED);
    gort__span_close(p, gort__os_now());
    gort__sched_lock();
    if (!gort__p_pass_locked(p)) {
        gort__sched_unlock();
        atomic_fetch_and(&m->attention, ~(unsigned)M_OVERDUE);
        return;
    }
    count_preemption(p, g);
    gort__trace(TRACE_STOP, p, g, G_PREEMPTED);
    begin_wait(g, G_RUNNING, G_PREEMPTED);
    struct placing place = gort__place_of(g, CAUSE_SLICE);
    gort__lanes_put(&p->lanes[place.priority], place.lane, g);
    gort__m_unbind(m);
    gort__sched.yields_cpu = true;
    gort__wake_p_locked(); /* a P that is idle for want of a thread can have this one */
    gort__sched_unlock();
    clear_requests(m);
    await_p_in_place(m, g);
}

/* A detached G pays for the CPU time that it has used, and waits for a P once that comes to a
 * slice. If it is still blocking it gives the P straight back: otherwise the monitor would only
 * have to notice that again. */
static void go_on_detached(struct m *m, struct g *g) {
    if (gort__detached_pay(m)) {
        atomic_fetch_and(&m->attention, ~(unsigned)M_OVERDUE);
        return;
    }
    regain_p_in_place(m, g);
    if (gort__gives_up_p(load_relaxed(&g->turns)) && !(load_relaxed(&m->attention) & M_FREEZE)) {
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
