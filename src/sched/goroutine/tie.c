#include "sched/goroutine/tie.h"

#include "sched/goroutine/enter.h"
#include "sched/keep/keep.h"

void gort_lock_thread(void) {
    struct g *self = gort__enter();
    if (self->m) {
        self->thread_locks++;
        gort__update_tie(self);
    }
    gort__leave(self);
}

void gort_unlock_thread(void) {
    struct g *self = gort__enter();
    if (self->thread_locks > 0) {
        self->thread_locks--;
        gort__update_tie(self);
    }
    gort__leave(self);
}

/* Whatever runs inside the runtime, such as a callback of gort_scan_stacks, cannot park. A release
 * has no count if the lock was taken by code that was linked without gort's flags. */
void gort__tie_count_lock(bool is_taken) {
    struct m *m = gort__current_m();
    if (!m || load_relaxed(&m->inside) || (!is_taken && m->keeping.owned_locks == 0)) {
        return;
    }
    struct g *self = gort__enter_as(ENTRY_QUIET);
    m->keeping.owned_locks += is_taken ? 1U : -1U;
    gort__update_tie(self);
    gort__leave(self);
}
