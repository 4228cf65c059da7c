#include "sched/proc/idle.h"

#include "sched/event/poller.h"
#include "sched/proc/threads.h"
#include "sched/state/global.h"

void gort__wake_monitor_locked(void) {
    if (load_relaxed(&gort__sched.monitor_asleep)) {
        store_relaxed(&gort__sched.monitor_asleep, false);
        gort__sched.wake_monitor = true;
    }
}

/* The first P takes the timers of callers that have none, at any time. Room in a newq is the one
 * measure of it that a thief never makes too low for a moment. */
static bool is_inert(const struct p *p) {
    return gort__p_state(p) == P_IDLE && p != gort__procs && gort__runq_is_empty(&p->runq) &&
           gort__newq_room(&p->newq) == NEWQ_SLOTS && gort__newq_room(&p->backlog) == NEWQ_SLOTS &&
           gort__timers_next(&p->timers) == NEVER;
}

void gort__p_update_activity_locked(const struct p *p) {
    if (gort__p_is_active(p) == is_inert(p)) {
        _Atomic uint64_t *word = &gort__sched.active_ps[p->id / 64];
        store_relaxed(word, load_relaxed(word) ^ UINT64_C(1) << p->id % 64);
    }
}

struct p *gort__p_take_idle_locked(void) {
    struct p *p = gort__sched.idle_ps;
    if (p) {
        gort__sched.idle_ps = p->next_idle;
        atomic_fetch_sub(&gort__sched.idle_p_count, 1);
        gort__p_move(p, P_IDLE, P_RUNNING);
        gort__p_update_activity_locked(p);
        store_relaxed(&p->tick_at, 0); /* its clock is old */
        gort__wake_monitor_locked();
    }
    return p;
}

void gort__m_give_p_locked(struct m *m, struct p *p) {
    GORT_ASSERT(!m->next_p);
    m->next_p = p;
    if (m == gort__sched.watcher) {
        gort__sched.wake_watcher = true;
    } else {
        m->next_to_wake = gort__sched.ms_to_wake;
        gort__sched.ms_to_wake = m;
    }
}

/* The watcher comes last, since it is of use where it is. */
static struct m *take_idle_m_locked(void) {
    if (load_relaxed(&gort__sched.idle_m_count) == 0) {
        return NULL;
    }
    add_owned(&gort__sched.idle_m_count, -1);
    struct link *link = gort__list_take_first(&gort__sched.idle_ms);
    if (!link) {
        return gort__sched.watcher;
    }
    struct m *m = CONTAINER_OF(link, struct m, idle_link);
    m->listed = false;
    return m;
}

static struct m *take_waiting_m_locked(void) {
    struct g *g = gort__global_take_older_locked(GLOBAL_LOCKED, GLOBAL_PREEMPTED);
    return g ? g->m : NULL;
}

bool gort__p_pass_locked(struct p *p, bool wants_fresh_m) {
    struct m *heir = NULL;
    if (wants_fresh_m) {
        heir = take_idle_m_locked();
        gort__threads_want_spare_locked();
    }
    if (!heir) {
        heir = take_waiting_m_locked();
    }
    if (heir) {
        gort__m_give_p_locked(heir, p);
    }
    return heir != NULL;
}

void gort__p_release_locked(struct p *p) {
    if (load_relaxed(&gort__sched.resizing)) {
        gort__p_move(p, P_RUNNING, P_STOPPED);
    } else if (!gort__p_pass_locked(p, false)) {
        gort__p_move(p, P_RUNNING, P_IDLE);
        p->lanes.current = LANE_NONE;
        p->next_idle = gort__sched.idle_ps;
        gort__sched.idle_ps = p;
        atomic_fetch_add(&gort__sched.idle_p_count, 1);
    }
    gort__p_update_activity_locked(p);
}

static void want_thread_locked(void) {
    store_relaxed(&gort__sched.thread_wanted, true);
    gort__threads_want_spare_locked();
    gort__wake_monitor_locked();
}

bool gort__p_needs_fresh_m_locked(const struct p *p, int64_t now) {
    if (!gort__runq_is_empty(&p->runq) || gort__timers_next(&p->timers) <= now ||
        gort__global_has_threadless_work()) {
        return true;
    }
    if (!gort__p_has_newgs(p) && gort__newq_global_count(NEWGS_BACKLOG) == 0) {
        return false;
    }
    gort__threads_want_spare_locked();
    return gort__threads_can_spare(1);
}

void gort__p_hand_off(struct p *p) {
    int64_t next_timer = gort__next_timer();
    int64_t now = gort__os_now();
    store_relaxed(&p->tick_at, 0);
    gort__sched_lock();
    bool wants_fresh_m =
        !load_relaxed(&gort__sched.resizing) && gort__p_needs_fresh_m_locked(p, now);
    if (!wants_fresh_m || !gort__p_pass_locked(p, true)) {
        gort__p_release_locked(p);
        if (wants_fresh_m) {
            want_thread_locked();
        }
        gort__keep_watch_locked(next_timer);
    }
    gort__sched_unlock();
}

void gort__wake_p_locked(void) {
    if (!gort__sched.idle_ps || atomic_load(&gort__sched.spinning_count) > 0) {
        return;
    }
    struct m *m = take_idle_m_locked();
    if (!m) {
        want_thread_locked();
        return;
    }
    m->spinning = true;
    atomic_fetch_add(&gort__sched.spinning_count, 1);
    gort__m_give_p_locked(m, gort__p_take_idle_locked());
}

void gort__wake_p(void) {
    gort__sched_lock();
    gort__wake_p_locked();
    gort__sched_unlock();
}

bool gort__any_newgs(void) {
    FOR_EACH_ACTIVE_P(p) {
        if (gort__p_has_newgs(p)) {
            return true;
        }
    }
    return gort__newq_global_count(NEWGS_BACKLOG) > 0;
}

bool gort__any_ring_work(void) {
    FOR_EACH_ACTIVE_P(p) {
        if (!gort__runq_is_empty(&p->runq)) {
            return true;
        }
    }
    return false;
}

bool gort__any_work(int ms_to_wake) {
    return gort__any_ring_work() || gort__global_has_started_work() ||
           (gort__any_newgs() && gort__threads_can_spare(ms_to_wake));
}

int64_t gort__next_timer(void) {
    int64_t next = NEVER;
    FOR_EACH_ACTIVE_P(p) {
        next = gort__earlier(next, gort__timers_next(&p->timers));
    }
    return next;
}

void gort__keep_watch_locked(int64_t when) {
    if (!gort__sched.idle_ps) {
        return;
    }
    if (gort__sched.watcher) {
        gort__sched.wake_watcher |= when < load_relaxed(&gort__sched.watching_until);
    } else if (when != NEVER || gort__poller_in_use()) {
        gort__wake_p_locked(); /* a spinner that finds nothing becomes the watcher */
    }
}

void gort__keep_watch(const struct p *p, int64_t when) {
    if (!gort__spinner_wanted()) {
        return;
    }
    int64_t until = load_relaxed(&gort__sched.watching_until);
    bool is_near = when < load_relaxed(&p->clock) + WATCH_HORIZON;
    if (until == 0 ? is_near || gort__poller_in_use() : is_near && when < until) {
        gort__sched_lock();
        gort__keep_watch_locked(when);
        gort__sched_unlock();
    }
}
