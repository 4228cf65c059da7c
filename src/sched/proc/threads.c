#include "sched/proc/threads.h"

enum { DEFAULT_THREAD_LIMIT = 10000 };

static struct threads {
    _Atomic int limit; /* 0 for the default */

    /* Under sched.lock. */
    int m_count;   /* those that have not decided to end, M0 and one on its way included */
    bool m_on_way; /* created, and not yet idle */
} threads;

static int thread_limit(void) {
    int limit = load_relaxed(&threads.limit);
    return limit > 0 ? limit : DEFAULT_THREAD_LIMIT;
}

static bool has_idle_m_locked(void) {
    return gort__sched.idle_ms.first || (gort__sched.watcher && !gort__sched.watcher->next_p);
}

void gort__threads_want_spare_locked(void) {
    if (!gort__sched.spare_wanted && !has_idle_m_locked()) {
        gort__sched.spare_wanted = true;
        gort__sched.wake_creator = true;
    }
}

void gort__threads_anticipate_locked(void) {
    if (threads.m_count > gort__proc_count() &&
        atomic_load(&gort__sched.thread_count) < thread_limit()) {
        gort__threads_want_spare_locked();
    }
}

void gort__threads_arrived(void) {
    gort__sched_lock();
    threads.m_on_way = false;
    gort__sched.spare_wanted = false;
    gort__sched_unlock();
}

void gort__threads_lose_locked(void) {
    threads.m_count--;
    gort__sched.wake_creator = true; /* it may have refused another M because there was this one */
}

bool gort__threads_retire_locked(const struct m *m) {
    bool retires = !m->is_main && has_idle_m_locked();
    threads.m_count -= retires;
    return retires;
}

void gort__threads_count_on_way(bool on_way) {
    gort__sched_lock();
    threads.m_on_way = on_way;
    threads.m_count += on_way ? 1 : -1;
    gort__sched_unlock();
}

void gort__threads_count_main(void) {
    gort__sched_lock();
    threads.m_count++;
    gort__sched_unlock();
}

enum demand gort__threads_demand(void) {
    gort__sched_lock();
    gort__sched.spare_wanted &= threads.m_on_way || !has_idle_m_locked();
    bool wanted = gort__sched.spare_wanted && !threads.m_on_way;
    bool allowed = atomic_load(&gort__sched.thread_count) < thread_limit() || threads.m_count == 0;
    gort__sched_unlock();
    return !wanted ? DEMAND_NONE : allowed ? DEMAND_ONE : DEMAND_OVER_LIMIT;
}

int gort__threads_set_limit(int limit) {
    int old = atomic_exchange(&threads.limit, limit);
    gort__note_wake(&gort__sched.creator_note);
    return old > 0 ? old : DEFAULT_THREAD_LIMIT;
}

void gort__threads_forget(void) {
    threads = (struct threads){0};
}
