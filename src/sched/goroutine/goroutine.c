/* goroutine.c: small public calls about the calling goroutine: its id, its priority, when it became
 * ready, and checks for preemption. */
#include "base/observers.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/forker.h"
#include "sched/proc/priority.h"
#include "sched/state/span.h"

const struct forker_hooks *_Atomic gort__forker_hooks;

void gort_checkpoint(void) {
    gort__checkpoint();
}

/* It may be reached from the user's signal handler, or from a callback of gort_scan_stacks. */
void gort_prologue_check(void) {
    struct m *m = gort__current_m();
    if (m && unlikely(load_relaxed(&m->attention) & (M_PREEMPT | M_NO_P)) &&
        !load_relaxed(&m->inside)) {
        gort__leave(gort__enter_as(ENTRY_PROLOGUE));
    }
}

uint64_t gort_id(void) {
    return gort__self()->origin.id;
}

int gort_set_priority(unsigned priority) {
    static const int flags[] = {
        [PRIORITY_BACKGROUND] = GORT_BACKGROUND, [PRIORITY_URGENT] = GORT_URGENT};
    if (priority != 0 && priority != GORT_BACKGROUND && priority != GORT_URGENT) {
        return -EINVAL;
    }
    struct g *self = gort__enter();
    enum priority old = self->priority;
    self->priority = (uint8_t)gort__priority_of_flags(priority, PRIORITY_NORMAL);
    gort__priority_use(self->priority);
    struct p *p = gort__p_of(self);
    if (p && self->priority != old) {
        gort__span_change_priority(p, self->priority);
    }
    gort__leave(self);
    gort__forker_changed(self);
    return flags[old];
}

/* Wakers read the clock only once somebody has asked. Until then they use their P's. */
gort_time gort_ready_since(void) {
    if (!gort__observed_by(OBSERVER_READY_TIMES)) {
        atomic_fetch_or(&gort__observers, OBSERVER_READY_TIMES);
    }
    const struct g *self = gort__self();
    return GORT_TIME(self->m ? self->origin.ready_at : gort__os_now());
}
