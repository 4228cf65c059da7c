/* sleep.c: how an M with no P waits for one.
 *
 * One idle M is the watcher, which sleeps in the poller until the next timer. The rest are on the
 * idle list, each asleep on its own futex (m->note). One that stays there for long ends its
 * thread.
 *
 * The watcher sets watching_until to NEVER under sched.lock, and only then reads the timers. So
 * whoever arms one and then takes the lock has either been seen, or sees that the watcher must be
 * told. */
#include "sched/proc/sleep.h"

#include "os/wait.h"
#include "sched/event/poller.h"
#include "sched/proc/idle.h"
#include "sched/proc/ready.h"
#include "sched/proc/threads.h"
#include "sched/proc/world.h"

/* Long enough to span the gaps in a bursty load, since a new thread costs about 50 us. */
#define RETIREMENT_AGE (5 * SECOND)

bool gort__m_sleep(struct m *m, int64_t deadline) {
    gort__m_rest_begin(m);
    bool woken = gort__note_sleep(&m->note, deadline);
    if (woken && m->on_wakers_cpu) {
        m->on_wakers_cpu = false;
        gort__os_thread_unconfine(&m->usual_cpus);
    }
    gort__m_rest_end(m);
    return woken;
}

static void bind_next_p(struct m *m) {
    gort__m_bind(m, m->next_p);
    m->next_p = NULL;
}

void gort__m_await_p(struct m *m) {
    gort__m_sleep(m, NEVER);
    bind_next_p(m);
}

static void take_p_as_spinner_locked(struct m *m) {
    m->next_p = gort__p_take_idle_locked();
    if (m->next_p) {
        gort__start_spinning(m);
    }
}

/* One sleep as the watcher. Returns with the lock held again, and with the Gs that the poller has
 * claimed in `woken`. If there is work, it takes an idle P if it can. */
static void watch_locked(struct m *m, struct g_list *woken) {
    GORT_ASSERT_SCHED_LOCKED();
    gort__sched.watcher = m;
    add_owned(&gort__sched.idle_m_count, 1);
    store_relaxed(&gort__sched.watching_until, NEVER);
    gort__sched_unlock();

    int64_t until = gort__next_timer();
    gort__racy();
    store_relaxed(&gort__sched.watching_until, until);
    gort__last_look();
    gort__m_rest_begin(m);
    long slack = gort__os_slack_lower(until == NEVER ? NEVER : until - gort__os_now());
    gort__poller_wait(until, woken);
    gort__os_slack_restore(slack);
    gort__m_rest_end(m);
    bool has_work = woken->first || (until != NEVER && until <= gort__os_now());

    gort__sched_lock();
    gort__sched.watcher = NULL;
    add_owned(&gort__sched.idle_m_count, m->next_p ? 0 : -1);
    store_relaxed(&gort__sched.watching_until, 0);
    if (has_work && !m->next_p) {
        take_p_as_spinner_locked(m);
        gort__sched.displace_wanted |= !m->next_p && !woken->first;
    }
}

/* Returns with the lock held again. Returns false if m has been idle for long and is to retire. */
static bool wait_on_list_locked(struct m *m) {
    GORT_ASSERT_SCHED_LOCKED();
    gort__list_prepend(&gort__sched.idle_ms, &m->idle_link);
    m->listed = true;
    add_owned(&gort__sched.idle_m_count, 1);
    gort__sched_unlock();
    gort__last_look();
    if (gort__m_sleep(m, gort__os_now() + RETIREMENT_AGE)) {
        gort__sched_lock();
        return true;
    }
    bool is_parent = gort__os_thread_has_children();
    gort__sched_lock();
    if (m->listed) {
        gort__list_remove(&gort__sched.idle_ms, &m->idle_link);
        m->listed = false;
        add_owned(&gort__sched.idle_m_count, -1);
        return is_parent || !gort__threads_retire_locked(m);
    }
    gort__sched_unlock(); /* somebody has just chosen it, and has yet to wake the note */
    gort__m_sleep(m, NEVER);
    gort__sched_lock();
    return true;
}

bool gort__m_idle_and_unlock(struct m *m) {
    struct g_list woken = {0};
    bool goes_on = true;
    bool displaces = false;
    while (goes_on && !displaces && !m->next_p && !load_relaxed(&gort__sched.exiting)) {
        bool has_displaceable_p = load_relaxed(&gort__sched.displaceable_count) > 0;
        if (woken.first) { /* every P has been taken meanwhile */
            gort__sched_unlock();
            gort__ready_all(&m->g0, &woken);
            gort__sched_lock();
        } else if (gort__sched.idle_ps && load_relaxed(&gort__sched.thread_wanted)) {
            atomic_store(&gort__sched.thread_wanted, false);
            take_p_as_spinner_locked(m);
            gort__threads_anticipate_locked();
        } else if (gort__sched.displace_wanted) {
            gort__sched.displace_wanted = false;
            displaces = has_displaceable_p;
        } else if ((gort__sched.idle_ps || has_displaceable_p) && !gort__sched.watcher) {
            watch_locked(m, &woken);
        } else {
            if (load_relaxed(&gort__sched.thread_wanted)) {
                atomic_store(&gort__sched.thread_wanted, false);
            }
            goes_on = wait_on_list_locked(m);
        }
    }
    goes_on = m->next_p || displaces;
    if (m->next_p) {
        bind_next_p(m);
    }
    gort__sched_unlock();
    gort__ready_all(&m->g0, &woken);
    return goes_on;
}
