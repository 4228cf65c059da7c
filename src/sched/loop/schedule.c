/* schedule.c: the main loop of every M. It finds a G, runs it, and starts again.
 *
 * Read it from the bottom. gort__schedule() is the loop, next_goroutine() deals with an M that has
 * no P or is tied to a G, and find_work() is the search. With nothing to run, the M gives up its P
 * and sleeps. Most switches never come here, since one G jumps straight to the next (switch.h). */
#include "sched/loop/schedule.h"

#include "sched/goroutine/pick.h"
#include "sched/goroutine/preempt.h"
#include "sched/goroutine/switch.h"
#include "sched/loop/mstart.h"
#include "sched/loop/search.h"
#include "sched/loop/tick.h"
#include "sched/policy/spread.h"
#include "sched/proc/idle.h"
#include "sched/proc/sleep.h"
#include "sched/proc/threads.h"
#include "sched/proc/world.h"

/* A G cannot free the stack that it is running on, so g0 does it afterwards. Returns false if the G
 * was tied to this thread, which then ends with it. */
static bool free_ended(struct m *m) {
    struct g *g = m->ended;
    if (!g) {
        return true;
    }
    m->ended = NULL;
    gort__life_free(load_relaxed(&m->p), g);
    if (!m->tied_g) {
        return true;
    }
    m->tied_g = NULL;
    gort__p_hand_off(gort__m_unbind(m));
    gort__sched_lock();
    gort__threads_lose_locked(m);
    gort__sched_unlock();
    return false;
}

/* This M may run only its tied G, which has stopped. So it gives its P away, and sleeps until the M
 * that picks that G passes it one (pass_p_and_go_idle()). */
static struct g *await_tied(struct m *m) {
    if (load_relaxed(&m->p)) {
        gort__p_hand_off(gort__m_unbind(m));
    }
    store_relaxed(&m->awaits_tied, true);
    gort__m_await_p(m);
    store_relaxed(&m->awaits_tied, false);
    return m->tied_g;
}

/* The G about to run may run for long, so whatever this M leaves undone must go to another:
 *
 * - If more is queued here than it can start on, it wakes spinners to steal that.
 * - If it was the last spinner, those who queued work on any P have counted on it to find that
 *   work, and have woken nobody. So it looks once more (idle.h).
 * - It may have been the one to watch the timers and descriptors.
 *
 * `searched` says that the P had no work of its own. */
static void wake_others(struct m *m, struct p *p, bool searched) {
    bool was_last_spinner = gort__stop_spinning(m);
    int spinning = load_relaxed(&gort__sched.spinning_count);
    if (load_relaxed(&gort__sched.idle_p_count) > 0 && !load_relaxed(&gort__sched.thread_wanted) &&
        (searched || spinning == 0)) {
        uint64_t surplus = gort__p_queued(p, load_relaxed(&gort__sched.lowest));
        int wakes = gort__wakes_for(surplus, spinning);
        if (wakes > 0) {
            gort__wake_ps(spinning, wakes);
        }
    }
    if (was_last_spinner) {
        atomic_thread_fence(memory_order_seq_cst);
        if (atomic_load(&gort__sched.idle_p_count) > 0 &&
            atomic_load(&gort__sched.spinning_count) == 0 && gort__any_work(1)) {
            gort__wake_p();
        }
    }
    if ((searched || was_last_spinner) && gort__watcher_wanted()) {
        gort__keep_watch(p, gort__next_timer());
    } else if (unlikely(load_relaxed(&p->span.is_displaceable))) {
        gort__keep_watch(p, gort__timers_next(&p->timers));
    }
}

/* Tries the lanes that are open, then all of this P's, and then the other Ps. */
static struct g *find_work(struct m *m, struct p *p) {
    if (load_relaxed(&gort__sched.resizing)) {
        return NULL;
    }
    bool searched = !gort__p_has_work(p);
    struct g *g = gort__tick_is_due(p) ? NULL : gort__pick(p);
    g = g ? g : gort__tick(m, p);
    g = g ? g : gort__search(m, p);
    if (g) {
        wake_others(m, p, searched);
    }
    return g;
}

/* Having found nothing, gives up the P, if it has one, and sleeps. */
static bool go_idle(struct m *m) {
    gort__sched_lock();
    struct p *p = load_relaxed(&m->p);
    if (p) {
        gort__p_release_locked(gort__m_unbind(m));
    }
    gort__stop_spinning(m);
    if (p && gort__sched.watcher) {
        gort__keep_watch_locked(gort__timers_next(&p->timers));
    }
    return gort__m_idle_and_unlock(m);
}

/* g can run only on its own thread, which is asleep. So the P goes there, and this M goes idle. */
static bool pass_p_and_go_idle(struct m *m, struct g *g) {
    gort__sched_lock();
    gort__sched.yields_cpu = gort__g_state(g) == G_PREEMPTED;
    gort__m_give_p_locked(g->m, gort__m_unbind(m));
    return gort__m_idle_and_unlock(m);
}

/* This M has no P: its G has stopped while detached, or the thread is new. No P's count of switches
 * shows that, so the monitor, which may be asleep, is told here. */
static void note_stop_without_p(struct m *m) {
    gort__drop_requests(m);
    gort__sched_lock();
    add_owned(&gort__sched.stops_without_p, 1);
    gort__wake_monitor_locked();
    gort__sched_unlock();
}

/* Returns NULL if the thread is to end. */
static struct g *next_goroutine(struct m *m) {
    if (m->chosen) {
        struct g *g = m->chosen;
        m->chosen = NULL;
        return g;
    }
    if (!load_relaxed(&m->p)) {
        note_stop_without_p(m);
    }
    if (m->tied_g) {
        return await_tied(m);
    }
    for (;;) {
        struct p *p = load_relaxed(&m->p);
        struct g *g = p ? find_work(m, p) : NULL;
        if (g && !g->tied && gort__g_state(g) != G_PREEMPTED) {
            return g;
        }
        if (!(g ? pass_p_and_go_idle(m, g) : go_idle(m))) {
            return NULL;
        }
        if (!load_relaxed(&m->p)) {
            gort__displace(m);
        }
    }
}

void gort__schedule(struct m *m) {
    gort__m_set_up(m);
    for (struct g *g; free_ended(m) && (g = next_goroutine(m));) {
        gort__switch_from_g0(m, g);
        gort__world_forbid_parking(&m->g0);
    }
    gort__m_tear_down(m);
}
