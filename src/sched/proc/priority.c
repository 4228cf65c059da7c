/* priority.c: keeps the range of priorities that Ps look at, and the count of displaced goroutines.
 *
 * Background work is paused by raising sched.lowest. That and sched.highest change only here, under
 * sched.lock. */
#include "sched/proc/priority.h"

#include "sched/policy/verdict.h"
#include "sched/proc/idle.h"
#include "sched/state/held_locks.h"

static bool background_is_in_use(void) {
    return load_acquire(&gort__sched.background_is_in_use);
}

void gort__priority_use(enum priority priority) {
    if (priority == PRIORITY_BACKGROUND ? background_is_in_use()
                                        : priority <= load_acquire(&gort__sched.highest)) {
        return;
    }
    gort__sched_lock();
    if (priority == PRIORITY_URGENT) {
        store_release(&gort__sched.highest, PRIORITY_URGENT);
    } else if (!background_is_in_use()) {
        store_relaxed(&gort__sched.lowest, PRIORITY_BACKGROUND);
        store_release(&gort__sched.background_is_in_use, true);
    }
    gort__sched_unlock();
}

struct p *gort__p_take_idle_for_locked(enum priority priority) {
    GORT_ASSERT_SCHED_LOCKED();
    return priority < load_relaxed(&gort__sched.lowest) ? NULL : gort__p_take_idle_locked();
}

void gort__displace_soon(void) {
    if (load_relaxed(&gort__sched.displaceable_count) > 0 &&
        load_relaxed(&gort__sched.idle_p_count) == 0 &&
        load_relaxed(&gort__sched.spinning_count) == 0) {
        gort__sched_lock();
        gort__sched.displace_wanted = true;
        gort__alert_idle_m_locked();
        gort__sched_unlock();
    }
}

void gort__displaced(struct m *m) {
    int64_t now = gort__os_now();
    gort__sched_lock();
    if (gort__sched.displaced_count++ == 0) {
        store_relaxed(&gort__sched.displaced_at, now);
    }
    store_relaxed(&gort__sched.lowest, PRIORITY_NORMAL);
    gort__sched_unlock();
    atomic_fetch_or(&m->attention, M_DISPLACED);
}

void gort__displacement_end(void) {
    gort__sched_lock();
    if (--gort__sched.displaced_count == 0) {
        store_relaxed(&gort__sched.displaced_at, 0);
        store_relaxed(&gort__sched.lowest, PRIORITY_BACKGROUND);
        if (gort__any_work(1)) {
            gort__wake_p_locked();
        }
    }
    gort__sched_unlock();
}

/* Whoever clears a thread's M_DISPLACED ends its displacement. */
static void give_up_on_displaced(int64_t waited) {
    FOR_EACH_M(m) {
        if ((load_relaxed(&m->attention) & M_DISPLACED) &&
            gort__is_given_up_on(waited, gort__os_thread_is_asleep(load_relaxed(&m->thread_id))) &&
            (atomic_fetch_and(&m->attention, ~(unsigned)M_DISPLACED) & M_DISPLACED)) {
            gort__displacement_end();
        }
    }
}

void gort__priorities_review(int64_t now) {
    if (likely(!background_is_in_use())) {
        return;
    }
    int64_t displaced_at = load_relaxed(&gort__sched.displaced_at);
    if (displaced_at != 0) {
        give_up_on_displaced(now - displaced_at);
    }
    uint32_t awaited = gort__awaited_summary();
    FOR_EACH_ACTIVE_P(p) {
        struct lanes *background = &p->lanes[PRIORITY_BACKGROUND];
        if (load_relaxed(&background->held_summary) & awaited) {
            gort__lanes_move_awaited(&p->lanes[PRIORITY_NORMAL], background);
            gort__offer_work_on(p); /* it may have gone idle while a G was in neither lane */
        }
    }
}
