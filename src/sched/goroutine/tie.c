/* tie.c: the two ways in which a goroutine's own calls tie it to its thread: gort_lock_thread, and
 * holding a pthread lock that records which thread owns it. */
#include "sched/goroutine/tie.h"

#include "sched/goroutine/enter.h"
#include "sched/keep/keep.h"

SIM_REPLACES void gort_lock_thread(void) {
    struct g *self = gort__enter();
    if (self->m) {
        self->thread_locks++;
        gort__update_tie(self);
    }
    gort__leave(self);
}

SIM_REPLACES void gort_unlock_thread(void) {
    struct g *self = gort__enter();
    if (self->thread_locks > 0) {
        self->thread_locks--;
        gort__update_tie(self);
    }
    gort__leave(self);
}

/* Whatever runs inside the runtime, such as a callback of gort_scan_stacks, cannot park. */
SIM_REPLACES void gort__set_owned_locks(int64_t count) {
    struct m *m = gort__current_m();
    if (m && !load_relaxed(&m->inside) && count >= 0) {
        struct g *self = gort__enter_as(ENTRY_QUIET);
        m->keeping.owned_locks = (uint32_t)count;
        gort__update_tie(self);
        gort__leave(self);
    }
}
