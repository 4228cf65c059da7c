/* idle.h: idle Ps and idle Ms, and putting them to work. (sleep.h has an idle M's own side.)
 *
 * A spinning M has a P and is looking for work. While there is one, nobody wakes another, and so it
 * must find whatever work is published meanwhile:
 *
 * - Work from a thread that has no P is never missed. Its publisher adds it to some P's lanes and
 *   then reads spinning_count, and a spinner lowers spinning_count and then reads the lanes, with a
 *   fence on each side. Taking an idle P and giving one up are both done under sched.lock.
 * - Work that an owner adds to its own P is published without a fence, which would cost as much as
 *   the rest of a channel operation. A spinner that is just giving up may miss it. It is then only
 *   late: the owner will run it, and if that is busy for long the monitor wakes another.
 *
 * Timers and descriptors are checked by the running Ps, and while a P is idle or displaceable by
 * the watcher.
 *
 * When there is no idle M for a P, it goes to a G that waits with a thread of its own. That G may
 * hold a lock of libc's without which no thread can be made. */
#ifndef GORT_SCHED_PROC_IDLE_H
#define GORT_SCHED_PROC_IDLE_H

#include "sched/state/work.h"

/* A timer that is further off than this is left for the monitor to find a watcher for. */
#define WATCH_HORIZON (10 * MILLISECOND)

/* Returns a P in state P_RUNNING, which the caller owns, or NULL. */
struct p *gort__p_take_idle_locked(void);
/* Gives up a P that has no M and no open span: to a resize, or else to the idle list. */
void gort__p_release_locked(struct p *p);
/* Brings gort__p_is_active() up to date. Thieves may have emptied an idle P since it was. */
void gort__p_update_activity_locked(const struct p *p);
/* Finds a use for a P whose M cannot go on with it. */
void gort__p_hand_off(struct p *p);
/* Gives p, whose span is closed, to an idle M, and failing that to a G that waits with its thread.
 * Returns false if there was nobody. */
bool gort__p_pass_locked(struct p *p);
/* Wakes an M that is on no list, and sleeps until it is given a P. */
void gort__m_give_p_locked(struct m *m, struct p *p);
/* The same for one whose G waits with it, once a span is open for that G. */
void gort__resume_on_thread_locked(struct m *m, struct p *p);

static inline void gort__m_bind(struct m *m, struct p *p) {
    store_relaxed(&m->p, p);
    store_release(&p->m, m);
}

static inline struct p *gort__m_unbind(struct m *m) {
    struct p *p = load_relaxed(&m->p);
    store_relaxed(&p->m_is_in_reserve, false);
    store_relaxed(&p->m, NULL);
    store_relaxed(&m->p, NULL);
    return p;
}

static inline void gort__start_spinning(struct m *m) {
    m->spinning = true;
    if (atomic_fetch_add(&gort__sched.spinning_count, 1) == 0) {
        gort__review_spinner_wanted();
    }
}

/* Returns whether m was the last spinner. */
static inline bool gort__stop_spinning(struct m *m) {
    bool was_spinning = m->spinning;
    m->spinning = false;
    bool was_last = was_spinning && atomic_fetch_sub(&gort__sched.spinning_count, 1) == 1;
    if (was_last) {
        gort__review_spinner_wanted();
    }
    return was_last;
}

/* Starts a spinner, if a P is idle and there is none. */
void gort__wake_p_locked(void);
void gort__wake_p(void);
/* Starts up to `count`, unless there are no longer `spinning` of them. */
void gort__wake_ps(int spinning, int count);
/* Has the watcher, or else another idle M, look at what is wanted of it. It is given no P. */
void gort__alert_idle_m_locked(void);

ALWAYS_INLINE bool gort__spinner_wanted(void) {
    return load_relaxed(&gort__sched.spinner_wanted);
}

static inline bool gort__watcher_wanted(void) {
    return gort__spinner_wanted() || load_relaxed(&gort__sched.displaceable_count) > 0;
}

/* For a P's owner that has added to its queues. */
ALWAYS_INLINE void gort__offer_work(void) {
    if (unlikely(gort__spinner_wanted())) {
        gort__wake_p();
    }
}

/* For a thread that has added to the lanes of a P that it does not own. */
void gort__offer_work_on(const struct p *p);

/* Whether any P seems to have work, for the caller's own M (`ms_to_wake` is 0) or for one that it
 * would wake (1). New goroutines count only if starting them would leave the reserve of threads
 * whole. */
bool gort__any_work(int ms_to_wake);
/* The earliest timer of any P. */
int64_t gort__next_timer(void);

/* If a P is idle or displaceable: sees to it that a watcher polls, and wakes by `when`. */
void gort__keep_watch_locked(int64_t when);
/* The same for a P's owner, who takes the lock only if it must. */
void gort__keep_watch(const struct p *p, int64_t when);

/* For whoever has just stopped spinning, or made a P idle, and holds no lock. Those who added work
 * or timers meanwhile may have counted on the spinner, or on the P being busy. An M that is about
 * to sleep is already idle when it calls this, and so is likely to wake itself. */
void gort__last_look(void);

/* The monitor sleeps with no deadline while every P is idle. This wakes it. */
void gort__wake_monitor_locked(void);

#endif
