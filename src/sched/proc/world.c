/* world.c: the right to stop the world, and how an M stays stopped. */
#include "sched/proc/world.h"

#include "os/wait.h"

struct world gort__world;

/* ---- The right ---- */

bool gort__world_try_acquire(void) {
    return !load_relaxed(&gort__world.monitor_waits) && !atomic_exchange(&gort__world.taken, true);
}

/* It goes first, so that goroutines that stop the world in a loop are still preempted. */
void gort__world_acquire_for_monitor(void) {
    for (unsigned round = 0; atomic_exchange(&gort__world.taken, true); gort__back_off(&round)) {
        store_relaxed(&gort__world.monitor_waits, true);
    }
    store_relaxed(&gort__world.monitor_waits, false);
}

void gort__world_release(void) {
    store_release(&gort__world.taken, false);
}

/* ---- An M's side ---- */

void gort__m_rest_begin(struct m *m) {
    store_release(&m->resting, true);
}

/* Sequentially consistent: this store and then the load of `stopped`, against the stopper's store
 * of that and then its load of `resting`. So the stopper never counts an M that goes on to run. */
void gort__m_rest_end(struct m *m) {
    for (;;) {
        atomic_store(&m->resting, false);
        gort__racy();
        if (likely(!atomic_load(&gort__world.stopped)) ||
            load_relaxed(&gort__world.stopper_m) == m) {
            return;
        }
        gort__m_rest_begin(m);
        gort__os_futex_wait(&gort__world.stopped, true, NEVER);
    }
}

void gort__m_freeze(struct m *m) {
    if (atomic_load(&gort__world.stopped)) {
        gort__m_rest_begin(m);
        gort__m_rest_end(m);
    }
}

bool gort__world_is_stopped(void) {
    return atomic_load(&gort__world.stopped);
}

bool gort__world_is_stopped_by(const struct g *self) {
    return load_relaxed(&gort__world.stopper) == self;
}

void gort__world_forbid_parking(const struct g *self) {
    if (unlikely(self->m ? load_relaxed(&gort__world.stopper_m) == self->m
                         : gort__world_is_stopped_by(self))) {
        gort__fatal("the caller of gort_stop_world parked before gort_start_world");
    }
}
