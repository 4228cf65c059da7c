/* enter.c: the slow way into the runtime, for an M that has a flag set in its attention.
 *
 * gort__attend() does what each flag asks, as far as the kind of call allows: it stops for a stop
 * of the world, ends an announced call, and gives up the P or gets one. */
#include "sched/goroutine/enter.h"

#include "sched/goroutine/preempt.h"
#include "sched/goroutine/syscall.h"
#include "sched/keep/exceptions.h"
#include "sched/proc/threads.h"
#include "sched/proc/world.h"
#include "sched/state/observe.h"

/* These two run under gort__arch_capture(), which saves the G's registers for whoever reads its
 * stack while the thread sleeps. */
static void freeze(struct switch_frame *frame, void *arg) {
    struct m *m = arg;
    m->captured = frame;
    gort__m_freeze(m);
    m->captured = NULL;
}

static void make_way(struct switch_frame *frame, void *arg) {
    struct m *m = arg;
    m->captured = frame;
    gort__make_way_in_place(m);
    m->captured = NULL;
}

unsigned gort__enter_past_retakes(struct m *m) {
    for (;;) {
        atomic_exchange(&m->inside, true); /* the fence that M_FENCE asks for */
        unsigned attention = atomic_load(&m->attention);
        if (!(attention & M_RETAKE)) {
            return attention;
        }
        /* Waiting inside would defeat every retake on a thread that calls gort often. */
        store_release(&m->inside, false);
        for (unsigned round = 0; load_relaxed(&m->attention) & M_RETAKE;) {
            gort__back_off(&round);
        }
    }
}

/* Whether a detached G may make this call without getting a P. Normally the signal makes it get one
 * when its slice is over; the count of calls is for a thread that has blocked the signal. When
 * threads run short it queues for a P, and so leaves its thread to others. */
static bool may_stay_detached(struct m *m) {
    return (load_relaxed(&m->attention) & (M_DETACHED | M_ANNOUNCED)) == M_DETACHED &&
           atomic_load(&m->timer_armed) && ++m->detached_calls < MOST_DETACHED_CALLS &&
           (!gort__threads_are_exhausted() || gort__threads_are_plentiful());
}

struct g *gort__attend(struct m *m, enum entry entry) {
    if (unlikely((load_relaxed(&m->attention) & (M_NEW_CODE | M_FREEZE)) == M_NEW_CODE) &&
        entry == ENTRY_PARKING) {
        store_release(&m->inside, false); /* it takes the loader's lock, and may allocate */
        gort__exceptions_look(m);
    }
    unsigned attention = gort__enter_past_retakes(m);
    struct g *self = load_relaxed(&m->g);
    bool may_move = entry == ENTRY_PARKING || entry == ENTRY_WITH_P;
    bool ends_call = may_move && (attention & M_ANNOUNCED);
    if (attention & M_FREEZE) {
        if (!gort__world_is_stopped_by(self)) {
            gort__arch_capture(freeze, m);
        } else {
            attention &= M_ANNOUNCED; /* nobody else could run in its place */
        }
    }
    if (ends_call) {
        gort__syscall_end(m);
        attention = attention == M_ANNOUNCED ? 0 : load_relaxed(&m->attention);
    }
    if (entry != ENTRY_WITH_P && entry != ENTRY_QUIET && may_stay_detached(m)) {
        entry = ENTRY_PLAIN;
        may_move = false;
    }
    /* A G that may change thread makes way by joining a queue. One that may not has to sleep with
     * its thread, which is dearer, so a plain call does that only when it is overdue. */
    unsigned heeded = may_move || entry == ENTRY_PROLOGUE ? M_NO_P | M_PREEMPT | M_OVERDUE
                      : entry == ENTRY_PLAIN              ? M_OVERDUE
                                                          : 0;
    if (may_move && (attention & heeded)) {
        gort__make_way(self);
    } else if ((attention & heeded) && !(attention & M_ANNOUNCED)) {
        gort__arch_capture(make_way, m);
    }
    if (ends_call) {
        gort__trace(TRACE_SYSCALL_EXIT, gort__p_of(self), self, 0);
    }
    return self;
}
