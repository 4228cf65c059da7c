/* syscall.c: gort_syscall_enter and gort_syscall_exit. A call that keeps its P reads no clock. */
#include "sched/goroutine/syscall.h"

#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"
#include "sched/policy/supply.h"
#include "sched/policy/verdict.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/state/observe.h"
#include "sched/state/span.h"

static NOINLINE void begin_without_p(struct m *m, struct g *self, struct p *p) {
    if (p) {
        gort__turn_end(p, self);
        gort__m_lose_p(m);
        add_owned(&p->counters.handoffs, 1);
        gort__p_hand_off(p);
    }
    m->call.began = gort__os_now();
    if (!p && m->call.ended != 0) {
        gort__g_add_turn(self, m->call.began - m->call.ended);
    }
}

__attribute__((used)) void gort__syscall_announce(struct switch_frame *frame, void *unused) {
    (void)unused;
    struct m *m = gort__current_m();
    if (!m || m->announcements++ > 0) {
        return;
    }
    struct g *self = gort__enter();
    m->call.frame = *frame;
    m->call.sp = (char *)(frame + 1);
    struct p *p = gort__p_of(self);
    gort__trace(TRACE_SYSCALL_ENTER, p, self, 0);
    if (likely(p)) {
        add_owned(&p->syscalls, 1);
        gort__g_move(self, G_RUNNING, G_SYSCALL);
        gort__p_move(p, P_RUNNING, P_SYSCALL);
    }
    unsigned attention = atomic_fetch_or(&m->attention, M_ANNOUNCED);
    if (unlikely(!p || gort__gives_up_p(load_relaxed(&self->turns))) && !(attention & M_FREEZE)) {
        begin_without_p(m, self, p);
    }
    gort__leave(self);
}

ALWAYS_INLINE void resume_with_p(struct m *m, struct p *p) {
    gort__p_move(p, P_SYSCALL, P_RUNNING);
    gort__g_move(load_relaxed(&m->g), G_SYSCALL, G_RUNNING);
}

/* A signal that finds the thread in an announced call only stops the timer. It is answered here, as
 * it would have been had it found the thread in libc, in a call that was not announced. */
static unsigned answer_to_a_missed_signal(struct m *m) {
    m->postponed_in_libc = gort__is_postponed(true, m->postponed_in_libc);
    return m->postponed_in_libc ? 0 : M_OVERDUE;
}

static void end_without_p(struct m *m, struct g *self) {
    bool was_detached = load_relaxed(&m->attention) & M_DETACHED;
    m->call.ended = gort__os_now();
    bool blocked = gort__call_blocked(m->call.ended - m->call.began);
    bool goes_on = gort__goes_on_detached(load_relaxed(&self->turns), blocked, was_detached);
    gort__g_note_blocked(self, blocked);
    self->origin.ready_at = blocked ? m->call.ended : self->origin.ready_at;
    m->call.began = 0;
    m->detached_calls = blocked ? 0 : m->detached_calls;
    if (!goes_on) {
        atomic_fetch_and(&m->attention, ~(unsigned)M_DETACHED);
    } else if (!was_detached || !atomic_load(&m->timer_armed)) {
        atomic_fetch_or(&m->attention,
                        M_DETACHED | (was_detached ? answer_to_a_missed_signal(m) : 0));
        gort__signals_arm(m);
    }
}

void gort__syscall_end(struct m *m) {
    m->announcements = 0;
    atomic_fetch_and(&m->attention, ~(unsigned)M_ANNOUNCED);
    struct p *p = load_relaxed(&m->p);
    if (likely(p)) {
        resume_with_p(m, p);
    } else {
        end_without_p(m, load_relaxed(&m->g));
    }
}

/* The usual case, in which nothing else is wanted of m. The exchange is also the entry's fence. */
ALWAYS_INLINE bool end_quickly(struct m *m) {
    store_relaxed(&m->inside, true);
    unsigned only_announced = M_ANNOUNCED;
    bool ended = atomic_compare_exchange_strong(&m->attention, &only_announced, 0);
    if (likely(ended)) {
        struct p *p = load_relaxed(&m->p);
        m->announcements = 0;
        resume_with_p(m, p);
        gort__trace(TRACE_SYSCALL_EXIT, p, load_relaxed(&m->g), 0);
    }
    store_release(&m->inside, false);
    return ended;
}

SIM_REPLACES void gort_syscall_exit(void) {
    struct m *m = gort__current_m();
    if (m && m->announcements > 1) {
        m->announcements--;
    } else if (m && !end_quickly(m)) {
        gort__leave(gort__enter_parking());
    }
}
