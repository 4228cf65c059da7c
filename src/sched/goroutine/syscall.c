#include "sched/goroutine/syscall.h"

#include "sched/goroutine/enter.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/state/observe.h"

/* Several times what a hand-off costs. */
#define WORTH_A_HAND_OFF (100 * MICROSECOND)

/* A goroutine whose last call was long is likely to block again. It does not wait to be noticed. */
static void hand_off_unasked(struct m *m) {
    struct p *p = gort__m_lose_p(m);
    add_owned(&p->counters.handoffs, 1);
    gort__p_hand_off(p);
    m->call.handed_off_at = gort__os_now();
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
    if (likely(p)) {
        gort__trace(TRACE_SYSCALL_ENTER, p, self, 0);
        add_owned(&p->syscalls, 1);
        gort__g_move(self, G_RUNNING, G_SYSCALL);
        gort__p_move(p, P_RUNNING, P_SYSCALL);
    }
    atomic_fetch_or(&m->attention, M_ANNOUNCED);
    if (unlikely(self->blocks_long) && p && !(load_relaxed(&m->attention) & M_FREEZE)) {
        hand_off_unasked(m);
    }
    gort__leave(self);
}

ALWAYS_INLINE void resume_with_p(struct m *m, struct p *p) {
    gort__p_move(p, P_SYSCALL, P_RUNNING);
    gort__g_move(load_relaxed(&m->g), G_SYSCALL, G_RUNNING);
}

void gort__syscall_end(struct m *m) {
    m->announcements = 0;
    atomic_fetch_and(&m->attention, ~(unsigned)M_ANNOUNCED);
    struct p *p = load_relaxed(&m->p);
    if (likely(p)) {
        resume_with_p(m, p);
    } else {
        load_relaxed(&m->g)->blocks_long =
            gort__os_now() - m->call.handed_off_at > WORTH_A_HAND_OFF;
        m->call.handed_off_at = 0;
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

void gort_syscall_exit(void) {
    struct m *m = gort__current_m();
    if (m && m->announcements > 1) {
        m->announcements--;
    } else if (m && !end_quickly(m)) {
        gort__leave(gort__enter_with_p());
    }
}
