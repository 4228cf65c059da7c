/* displace.c: it fails if no span is displaceable any longer, or each such P is in the runtime.
 * Those are about to tick, and will find the work by themselves. */
#include "sched/loop/displace.h"

#include "sched/goroutine/signals.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/proc/world.h"
#include "sched/state/span.h"

/* The monitor has the right to retake for the length of one pass. */
enum { ROUNDS_FOR_THE_MONITOR = 8 };

static bool acquire_world(void) {
    for (unsigned round = 0; round < ROUNDS_FOR_THE_MONITOR; gort__back_off(&round)) {
        if (gort__world_try_acquire()) {
            return true;
        }
    }
    return false;
}

void gort__displace(struct m *m) {
    if (!acquire_world()) {
        return;
    }
    FOR_EACH_ACTIVE_P(p) {
        if (!load_relaxed(&p->span.is_displaceable)) {
            continue;
        }
        gort__call_for_tick(p);
        struct retake retake = {p, load_relaxed(&p->switches), ACTION_DISPLACE, NULL};
        gort__retake(&retake, 1);
        if (retake.from) {
            gort__signals_arm(retake.from);
            gort__span_abandon(p, gort__os_now());
            gort__m_bind(m, p);
            gort__start_spinning(m);
        }
        break;
    }
    gort__world_release();
}
