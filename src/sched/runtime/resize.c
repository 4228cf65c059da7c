/* resize.c: a resize stops the Ps, but not the goroutines. One that does not give up its P has it
 * retaken, and runs on without one for a moment. So a resize needs no signal, and waits for
 * nobody. */
#include "sched/runtime/resize.h"

#include "sched/event/timer.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/state/cache.h"
#include "sched/state/global.h"
#include "sched/state/newq_global.h"

/* Adds stopped Ps up to this count. */
static void grow(int count) {
    for (int id = gort__proc_count(); id < count; id++) {
        struct p *p = &gort__procs[id];
        p->id = id;
        p->random = gort__random_seed();
        gort__p_move(p, P_DEAD, P_STOPPED);
    }
    if (count > load_relaxed(&gort__sched.most_procs)) {
        store_release(&gort__sched.most_procs, count);
    }
    store_release(&gort__sched.proc_count, count);
}

/* In reverse, so that the first P is the first to be used. */
static void restart_all_locked(void) {
    store_relaxed(&gort__sched.resizing, false);
    for (int id = gort__proc_count() - 1; id >= 0; id--) {
        gort__p_move(&gort__procs[id], P_STOPPED, P_RUNNING);
        gort__p_release_locked(&gort__procs[id]);
    }
    if (gort__any_work(1)) {
        gort__wake_p_locked();
    }
    gort__keep_watch_locked(gort__next_timer());
}

void gort__procs_start(int count) {
    grow(count);
    gort__sched_lock();
    restart_all_locked();
    gort__sched_unlock();
}

static void stop_owned(struct p *p) {
    gort__sched_lock();
    gort__p_release_locked(p);
    gort__sched_unlock();
}

/* Returns whether it is stopped. An M that reaches g0 stops its P by itself. */
static bool try_to_stop(struct p *p) {
    if (gort__p_state(p) == P_STOPPED) {
        return true;
    }
    store_relaxed(&p->tick_at, 0);
    struct retake retake = {p, .switches = load_relaxed(&p->switches)};
    gort__retake(&retake, 1);
    if (!retake.from) {
        return false;
    }
    stop_owned(p);
    gort__signals_arm(retake.from);
    return true;
}

static void stop_all(struct g *self) {
    gort__sched_lock();
    store_relaxed(&gort__sched.resizing, true);
    for (struct p *p; (p = gort__p_take_idle_locked());) {
        gort__p_release_locked(p);
    }
    gort__sched_unlock();
    if (gort__p_of(self)) {
        stop_owned(gort__m_lose_p(self->m));
    }
    FOR_EACH_P(p) {
        for (unsigned round = 0; !try_to_stop(p);) {
            gort__back_off(&round);
        }
    }
    gort__sched_lock(); /* for what their last owners wrote */
    gort__sched_unlock();
}

static void dissolve(struct p *p) {
    struct g_list orphans = {0};
    for (struct g *g; (g = gort__runq_take_next(&p->runq)) || (g = gort__runq_pop(&p->runq));) {
        gort__g_list_append(&orphans, g);
    }
    gort__sched_lock();
    gort__global_splice_locked(GLOBAL_READY, &orphans);
    gort__sched_unlock();
    gort__timers_move(&gort__procs[0].timers, &p->timers);
    gort__cache_flush(p);
    gort__p_move(p, P_STOPPED, P_DEAD);
}

static void shrink(int count) {
    for (int id = count; id < gort__proc_count(); id++) {
        if (!gort__newq_global_put_all(&gort__procs[id].backlog) ||
            !gort__newq_global_put_all(&gort__procs[id].newq)) {
            return;
        }
    }
    for (int id = count; id < gort__proc_count(); id++) {
        dissolve(&gort__procs[id]);
    }
    store_release(&gort__sched.proc_count, count);
}

bool gort__procs_resize(struct g *self, int count) {
    if (count == gort__proc_count()) {
        return true;
    }
    stop_all(self);
    if (count > gort__proc_count()) {
        grow(count);
    } else {
        shrink(count);
    }
    gort__sched_lock();
    restart_all_locked();
    gort__sched_unlock();
    return count == gort__proc_count();
}
