/* resize.c: making the Ps, and changing how many there are.
 *
 * A resize stops the Ps, but not the goroutines. One that does not give up its P has it retaken,
 * and runs on without one for a moment. So a resize needs no signal, and waits for nobody. */
#include "sched/runtime/resize.h"

#include <string.h>

#include "os/memory.h"
#include "sched/event/timer.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/state/cache.h"
#include "sched/state/span.h"

/* So that there is always one, and starting maps nothing for a program that has no more. */
static struct p first_p;

static size_t mapped_size(void) {
    size_t page = gort__os_page_size();
    return (sizeof(struct p) + page - 1) / page * page;
}

static bool allocate(int count) {
    int have =
        load_relaxed(&gort__sched.most_procs) > 0 ? load_relaxed(&gort__sched.most_procs) : 1;
    char *memory = count > have ? gort__os_map((size_t)(count - have) * mapped_size()) : NULL;
    if (count > have && !memory) {
        return false;
    }
    if (memory) {
        gort__os_prefer_huge_pages(memory, (size_t)(count - have) * mapped_size(), false);
    }
    for (int id = have; id < count; id++) {
        gort__procs[id] = (struct p *)(memory + (size_t)(id - have) * mapped_size());
    }
    store_release(&gort__sched.most_procs, count > have ? count : have);
    return true;
}

/* Adds stopped Ps up to this count, unless memory is short. */
static bool grow(int count) {
    if (!allocate(count)) {
        return false;
    }
    for (int id = gort__proc_count(); id < count; id++) {
        struct p *p = gort__procs[id];
        p->id = id;
        p->neighbour = (uint32_t)id;
        p->random = gort__random_seed();
        store_relaxed(&p->span.lane, LANE_NONE);
        for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
            gort__lanes_open(&p->lanes[priority]);
        }
        gort__p_move(p, P_DEAD, P_STOPPED);
    }
    store_release(&gort__sched.proc_count, count);
    return true;
}

/* In reverse, so that the first P is the first to be used. */
static void restart_all_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    store_relaxed(&gort__sched.resizing, false);
    for (int id = gort__proc_count() - 1; id >= 0; id--) {
        gort__p_move(gort__procs[id], P_STOPPED, P_RUNNING);
        gort__p_release_locked(gort__procs[id]);
    }
    if (gort__any_work(1)) {
        gort__wake_p_locked();
    }
    gort__keep_watch_locked(gort__next_timer());
}

void gort__procs_start(int count) {
    gort__procs[0] = &first_p;
    store_relaxed(&gort__sched.lowest, PRIORITY_NORMAL);
    store_relaxed(&gort__sched.highest, PRIORITY_NORMAL);
    store_relaxed(&gort__sched.background_is_in_use, false);
    if (!grow(count)) {
        gort__warn("there is no memory for %d Ps; going on with one", count);
        grow(1);
    }
    gort__sched_lock();
    restart_all_locked();
    gort__sched_unlock();
}

void gort__procs_stop(void) {
    for (int id = 0; id < load_relaxed(&gort__sched.most_procs); id++) {
        for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
            gort__lanes_free(&gort__procs[id]->lanes[priority]);
        }
        if (id > 0) {
            gort__os_unmap(gort__procs[id], mapped_size());
        }
    }
    memset(&first_p, 0, sizeof first_p);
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
    gort__call_for_tick(p);
    struct retake retake = {p, load_relaxed(&p->switches), ACTION_TAKE, NULL};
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

/* Its work goes to the first P, which no resize removes. */
static void remove_p(struct p *p) {
    struct p *first = gort__procs[0];
    for (struct g *g; (g = gort__runq_take_next(&p->runq)) || (g = gort__runq_pop(&p->runq));) {
        gort__lanes_put(&first->lanes[PRIORITY_NORMAL], LANE_WOKEN, g);
    }
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
        gort__lanes_close(&first->lanes[priority], &p->lanes[priority]);
    }
    gort__timers_move(&first->timers, &p->timers);
    gort__cache_flush(p);
    gort__p_move(p, P_STOPPED, P_DEAD);
}

static void shrink(int count) {
    for (int id = count; id < gort__proc_count(); id++) {
        for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
            if (!gort__lanes_all_to_backlog(&gort__procs[id]->lanes[priority])) {
                return;
            }
        }
    }
    for (int id = count; id < gort__proc_count(); id++) {
        remove_p(gort__procs[id]);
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
