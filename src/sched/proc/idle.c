/* idle.c: the list of idle Ps, finding a thread for a P, and waking spinners and the watcher. */
#include "sched/proc/idle.h"

#include "sched/event/poller.h"
#include "sched/proc/threads.h"
#include "sched/state/span.h"

void gort__wake_monitor_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    if (load_relaxed(&gort__sched.monitor_asleep)) {
        store_relaxed(&gort__sched.monitor_asleep, false);
        gort__sched.wake_monitor = true;
    }
}

/* Whether p is idle, with no work and no timers. The first P never counts, since callers with no P
 * add timers to it at any time. LANE_NEW is judged by its room, because a thief can make its count
 * too low for a moment. */
static bool is_inert(const struct p *p) {
    if (gort__p_state(p) != P_IDLE || p->id == 0 || !gort__runq_is_empty(&p->runq) ||
        gort__timers_next(&p->timers) != NEVER) {
        return false;
    }
    for (const struct lanes *lanes = p->lanes; lanes < p->lanes + PRIORITY_COUNT; lanes++) {
        if (atomic_load(&lanes->busy) || gort__newq_room(&lanes->newq) < NEWQ_SLOTS) {
            return false;
        }
    }
    return true;
}

void gort__p_update_activity_locked(const struct p *p) {
    GORT_ASSERT_SCHED_LOCKED();
    if (gort__p_is_active(p->id) == is_inert(p)) {
        _Atomic uint64_t *word = &gort__sched.active_ps[p->id / 64];
        store_relaxed(word, load_relaxed(word) ^ UINT64_C(1) << p->id % 64);
    }
}

struct p *gort__p_take_idle_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    struct p *p = gort__sched.idle_ps;
    if (p) {
        gort__sched.idle_ps = p->next_idle;
        atomic_fetch_sub(&gort__sched.idle_p_count, 1);
        gort__p_move(p, P_IDLE, P_RUNNING);
        gort__p_update_activity_locked(p);
        gort__wake_monitor_locked();
    }
    return p;
}

void gort__m_give_p_locked(struct m *m, struct p *p) {
    GORT_ASSERT_SCHED_LOCKED();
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
    GORT_ASSERT_SCHED_LOCKED();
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

void gort__alert_idle_m_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    if (gort__sched.watcher) {
        gort__sched.wake_watcher = true;
    } else if (gort__sched.idle_ms.first) {
        gort__m_give_p_locked(take_idle_m_locked(), NULL);
    } else {
        gort__threads_want_spare_locked();
    }
}

/* ---- Passing a P on ---- */

/* The M goes straight back to its G, and not through the main loop. So it is seen to here that a
 * displaceable P has a watcher. */
void gort__resume_on_thread_locked(struct m *m, struct p *p) {
    gort__m_give_p_locked(m, p);
    if (load_relaxed(&p->span.is_displaceable) && !gort__sched.watcher) {
        gort__alert_idle_m_locked();
    }
}

/* Takes a G that waits with its thread on `home`, and opens a span for it on p. */
static struct m *take_waiting_m(struct p *p, struct p *home) {
    while (gort__p_work(home) & LANES_WITH_THREADS) {
        struct demand demand = gort__p_demand(home, LANES_WITH_THREADS);
        struct grant grant = gort__share_grant(p->shares, &demand, 0);
        struct placing place = grant.place;
        struct g *g = place.lane == LANE_NONE
                          ? NULL
                          : gort__lanes_take(&home->lanes[place.priority], place.lane);
        if (g) {
            gort__span_open(p, grant, gort__os_now());
            return g->m;
        }
    }
    return NULL;
}

static bool give_to_waiting_m_locked(struct p *p) {
    GORT_ASSERT_SCHED_LOCKED();
    struct m *m = take_waiting_m(p, p);
    if (!m) {
        FOR_EACH_ACTIVE_P(home) {
            m = m ? m : take_waiting_m(p, home);
        }
    }
    if (m) {
        gort__resume_on_thread_locked(m, p);
    }
    return m != NULL;
}

bool gort__p_pass_locked(struct p *p) {
    struct m *m = take_idle_m_locked();
    gort__threads_want_spare_locked();
    if (m) {
        gort__m_give_p_locked(m, p);
    }
    return m || give_to_waiting_m_locked(p);
}

void gort__p_release_locked(struct p *p) {
    GORT_ASSERT_SCHED_LOCKED();
    gort__span_abandon(p, load_relaxed(&p->clock));
    if (load_relaxed(&gort__sched.resizing)) {
        gort__p_move(p, P_RUNNING, P_STOPPED);
    } else {
        gort__p_move(p, P_RUNNING, P_IDLE);
        p->next_idle = gort__sched.idle_ps;
        gort__sched.idle_ps = p;
        atomic_fetch_add(&gort__sched.idle_p_count, 1);
    }
    gort__p_update_activity_locked(p);
}

/* New goroutines count only if a thread can be spared for them. */
static bool needs_a_thread_locked(const struct p *p, int64_t now) {
    GORT_ASSERT_SCHED_LOCKED();
    uint32_t lanes = gort__p_work(p) & ~LANES_WITH_THREADS;
    if ((lanes & ~LANES_STARTING) || gort__timers_next(&p->timers) <= now ||
        gort__late_spawns_wait(&p->late_spawns)) {
        return true;
    }
    if (lanes) {
        gort__threads_want_spare_locked();
    }
    return lanes && gort__threads_can_spare(1);
}

static bool find_use_for_locked(struct p *p, int64_t now) {
    if (needs_a_thread_locked(p, now)) {
        return gort__p_pass_locked(p);
    }
    return (gort__p_work(p) & LANES_WITH_THREADS) && give_to_waiting_m_locked(p);
}

void gort__p_hand_off(struct p *p) {
    int64_t now = gort__os_now();
    gort__span_abandon(p, now);
    gort__sched_lock();
    bool is_in_use = !load_relaxed(&gort__sched.resizing) && find_use_for_locked(p, now);
    if (!is_in_use) {
        gort__p_release_locked(p);
    }
    gort__sched_unlock();
    if (!is_in_use) {
        gort__last_look();
    }
}

/* ---- Waking ---- */

/* The caller has counted it as spinning. */
static bool start_spinner_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    struct m *m = gort__sched.idle_ps ? take_idle_m_locked() : NULL;
    if (m) {
        m->spinning = true;
        gort__m_give_p_locked(m, gort__p_take_idle_locked());
    }
    return m != NULL;
}

void gort__wake_p_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    if (!gort__sched.idle_ps || atomic_load(&gort__sched.spinning_count) > 0) {
        return;
    }
    if (start_spinner_locked()) {
        atomic_fetch_add(&gort__sched.spinning_count, 1);
        return;
    }
    atomic_store(&gort__sched.thread_wanted, true);
    gort__threads_want_spare_locked();
    gort__wake_monitor_locked();
    /* There is no idle M. Until one is made, the idle Ps go to Gs that have threads of their
     * own. */
    while (gort__sched.idle_ps && (gort__all_work() & LANES_WITH_THREADS)) {
        struct p *p = gort__p_take_idle_locked();
        if (!give_to_waiting_m_locked(p)) {
            gort__p_release_locked(p);
        }
    }
}

/* Many Ps may see the need for a spinner at once. The spinners are counted before they exist, so
 * that only the P which wins that exchange goes on to the lock. If there turn out to be too few
 * idle Ps or Ms, the count is lowered again. Somebody may have relied on it meanwhile, so
 * gort__wake_p_locked() then looks on their behalf. */
void gort__wake_ps(int spinning, int count) {
    if (!atomic_compare_exchange_strong(&gort__sched.spinning_count, &spinning, spinning + count)) {
        return;
    }
    gort__review_spinner_wanted();
    gort__racy();
    gort__sched_lock();
    while (count > 0 && start_spinner_locked()) {
        count--;
    }
    if (count > 0) {
        atomic_fetch_sub(&gort__sched.spinning_count, count);
        gort__wake_p_locked();
    }
    gort__sched_unlock();
}

void gort__wake_p(void) {
    gort__wake_ps(0, 1);
}

/* The fence pairs with the changes of the two counts: either this sees that p is idle, or that
 * there is no spinner, or whoever made it so sees the work. */
void gort__offer_work_on(const struct p *p) {
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load(&gort__sched.idle_p_count) == 0) {
        return;
    }
    if (gort__p_state(p) == P_IDLE) {
        gort__sched_lock();
        gort__p_update_activity_locked(p);
        gort__wake_p_locked();
        gort__sched_unlock();
    } else {
        gort__wake_p();
    }
}

bool gort__any_work(int ms_to_wake) {
    FOR_EACH_ACTIVE_P(p) {
        uint32_t lanes = gort__p_work(p);
        if ((lanes & ~LANES_STARTING) || (lanes && gort__threads_can_spare(ms_to_wake))) {
            return true;
        }
    }
    return false;
}

/* ---- Watching ---- */

int64_t gort__next_timer(void) {
    int64_t next = NEVER;
    FOR_EACH_ACTIVE_P(p) {
        next = gort__earlier(next, gort__timers_next(&p->timers));
    }
    return next;
}

void gort__keep_watch_locked(int64_t when) {
    GORT_ASSERT_SCHED_LOCKED();
    if (!gort__sched.idle_ps && load_relaxed(&gort__sched.displaceable_count) == 0) {
        return;
    }
    if (gort__sched.watcher) {
        gort__sched.wake_watcher |= when < load_relaxed(&gort__sched.watching_until);
    } else if (when == NEVER && !gort__poller_in_use()) {
        return;
    } else if (gort__sched.idle_ps) {
        gort__wake_p_locked(); /* a spinner that finds nothing becomes the watcher */
    } else {
        gort__alert_idle_m_locked();
    }
}

/* Makes sure that there is a watcher, and that it wakes by `when`. An interruption is remembered,
 * so one that is only about to sleep reads the timers again too. */
static void keep_watch(int64_t when) {
    int64_t until = load_relaxed(&gort__sched.watching_until);
    while (when < until) {
        if (atomic_compare_exchange_weak(&gort__sched.watching_until, &until, when)) {
            gort__watcher_interrupt();
            return;
        }
    }
    if (until != 0 || (when == NEVER && !gort__poller_in_use())) {
        return;
    }
    if (load_relaxed(&gort__sched.idle_p_count) > 0) {
        gort__wake_p();
    } else {
        gort__sched_lock();
        gort__keep_watch_locked(when);
        gort__sched_unlock();
    }
}

void gort__keep_watch(const struct p *p, int64_t when) {
    if (gort__watcher_wanted()) {
        keep_watch(when < load_relaxed(&p->clock) + WATCH_HORIZON ? when : NEVER);
    }
}

void gort__last_look(void) {
    atomic_thread_fence(memory_order_seq_cst);
    gort__racy();
    if (atomic_load(&gort__sched.spinning_count) > 0) {
        return;
    }
    bool has_idle_p = atomic_load(&gort__sched.idle_p_count) > 0;
    if (has_idle_p && gort__any_work(1)) {
        gort__wake_p();
    } else if (has_idle_p || load_relaxed(&gort__sched.displaceable_count) > 0) {
        keep_watch(gort__next_timer());
    }
}
