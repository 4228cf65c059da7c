/* schedule.c: an M finds a G, runs it, and starts again. With none to find, it gives up its P and
 * sleeps. */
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

/* Returns false if the G was locked to this thread, which then ends with it. */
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

static struct g *await_locked(struct m *m) {
    if (load_relaxed(&m->p)) {
        gort__p_hand_off(gort__m_unbind(m));
    }
    store_relaxed(&m->awaits_tied, true);
    gort__m_await_p(m);
    store_relaxed(&m->awaits_tied, false);
    return m->tied_g;
}

/* The G about to run may run for long, so whatever this M leaves undone must go to another. The
 * last spinner answers for every P's work, and any other M for its own. */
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

/* For a G that can run only on its own thread. */
static bool pass_p_and_go_idle(struct m *m, struct g *g) {
    gort__sched_lock();
    gort__sched.yields_cpu = gort__g_state(g) == G_PREEMPTED;
    gort__m_give_p_locked(g->m, gort__m_unbind(m));
    return gort__m_idle_and_unlock(m);
}

/* Its G may have parked while detached. The monitor may be asleep, and has no P to tell it so. */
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
        return await_locked(m);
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
