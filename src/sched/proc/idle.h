/* idle.h: idle Ps and idle Ms, and putting them to work. (sleep.h has an idle M's own side.)
 *
 * A spinning M has a P and is looking for work. While there is one, nobody wakes another, and so it
 * answers for whatever is published meanwhile:
 *
 * - Work in a global queue or the global newq is never missed. Its publisher stores the count and
 * then reads spinning_count, and a spinner lowers spinning_count and then reads the counts, all
 *   sequentially consistent. Taking an idle P and giving one up are both done under sched.lock.
 * - Work in a P's own queues is published without a fence, which would cost as much as the rest of
 *   a channel operation. A spinner that is just giving up may miss it. It is then only late: its
 *   P's owner will run it, and if that is busy for long the monitor wakes another.
 *
 * Timers and descriptors are minded by the running Ps, and while a P is idle by the watcher.
 *
 * Invariant: no P is idle while a G that has its own thread waits for one. */
#ifndef GORT_SCHED_PROC_IDLE_H
#define GORT_SCHED_PROC_IDLE_H

#include "sched/state/sched.h"

/* A timer that is further off than this is left for the monitor to find a watcher for. */
#define WATCH_HORIZON (10 * MILLISECOND)

/* Returns a P in state P_RUNNING, which the caller owns, or NULL. */
struct p *gort__p_take_idle_locked(void);
/* Gives up a P that has no M: to a G that waits with its thread, a resize, or the idle list. */
void gort__p_release_locked(struct p *p);
/* Brings gort__p_is_active() up to date. Thieves may have emptied an idle P since it was. */
void gort__p_update_activity_locked(const struct p *p);
/* Whether work waits for p that has no thread of its own. */
bool gort__p_needs_fresh_m_locked(const struct p *p, int64_t now);
/* Finds a use for a P whose M cannot go on with it. */
void gort__p_hand_off(struct p *p);
/* Gives p to an idle M if `wants_fresh_m`, and failing that to a G that waits with its thread.
 * Returns false if there was nobody. */
bool gort__p_pass_locked(struct p *p, bool wants_fresh_m);
/* Wakes an M that is on no list, and sleeps until it is given a P. */
void gort__m_give_p_locked(struct m *m, struct p *p);

static inline void gort__m_bind(struct m *m, struct p *p) {
    store_relaxed(&m->p, p);
    store_release(&p->m, m);
}

static inline struct p *gort__m_unbind(struct m *m) {
    struct p *p = load_relaxed(&m->p);
    store_relaxed(&p->lanes.holds_reserve, false);
    store_relaxed(&p->m, NULL);
    store_relaxed(&m->p, NULL);
    return p;
}

/* Starts a spinner, if a P is idle and there is none. */
void gort__wake_p_locked(void);
void gort__wake_p(void);

ALWAYS_INLINE bool gort__spinner_wanted(void) {
    return load_relaxed(&gort__sched.idle_p_count) > 0 &&
           load_relaxed(&gort__sched.spinning_count) == 0 &&
           !load_relaxed(&gort__sched.thread_wanted);
}

/* For a P's owner that has added to its queues. */
ALWAYS_INLINE void gort__offer_work(void) {
    if (unlikely(gort__spinner_wanted())) {
        gort__wake_p();
    }
}

/* Whether any queue, global or a P's, seems to hold work: for the caller's own M (0) or for one
 * that it would wake (1). New goroutines count only if that M could be spared for them. */
bool gort__any_work(int ms_to_wake);
bool gort__any_ring_work(void);
bool gort__any_newgs(void);
/* The earliest timer of any P. */
int64_t gort__next_timer(void);

/* If a P is idle: sees to it that a watcher polls, and wakes by `when`. */
void gort__keep_watch_locked(int64_t when);
/* The same for a P's owner, who takes the lock only if it must. */
void gort__keep_watch(const struct p *p, int64_t when);

/* Ends the monitor's deep sleep. */
void gort__wake_monitor_locked(void);

#endif
