#include "sched/runtime/stopper.h"

#include "os/wait.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"

/* A signal is sent again after this, since it is lost if it finds the thread inside the runtime. */
#define SIGNAL_INTERVAL (200 * MICROSECOND)

/* A caller waits outside the runtime, where it can be stopped or have its P retaken. */
struct g *gort__world_acquire(void) {
    for (unsigned round = 0;; gort__back_off(&round)) {
        struct g *self = gort__enter_parking();
        if (gort__world_try_acquire()) {
            return self;
        }
        gort__leave(self);
    }
}

/* `inside` needs no barrier here, since an M that has M_ANNOUNCED enters with a fence. */
static bool has_halted(struct m *m, enum world_scope scope) {
    if (m->halt != HALT_NONE) {
        return true;
    }
    if (atomic_load(&m->resting)) {
        m->halt = HALT_RESTING;
    } else if (scope == WORLD_EXCEPT_ANNOUNCED && !atomic_load(&m->inside) &&
               (atomic_load(&m->attention) & M_ANNOUNCED)) {
        m->halt = HALT_ANNOUNCED;
    }
    return m->halt != HALT_NONE;
}

static bool all_have_halted(enum world_scope scope, bool send_signals) {
    bool all = true;
    FOR_EACH_M(m) {
        if (m != load_relaxed(&gort__world.stopper_m) && !has_halted(m, scope)) {
            all = false;
            if (send_signals) {
                gort__signals_send(m);
            }
        }
    }
    return all;
}

bool gort__world_stop(struct g *self, enum world_scope scope, int64_t deadline) {
    store_relaxed(&gort__world.stopper, self);
    store_relaxed(&gort__world.stopper_m, self->m);
    atomic_store(&gort__world.stopped, true);
    FOR_EACH_M(m) {
        m->halt = HALT_NONE;
        atomic_fetch_or(&m->attention, M_FREEZE);
    }
    if (self->m && load_relaxed(&self->m->p)) { /* so that parking leads to g0, which forbids it */
        store_relaxed(&load_relaxed(&self->m->p)->tick_at, 0);
    }

    int64_t signal_at = 0;
    for (unsigned round = 0;; gort__back_off(&round)) {
        int64_t now = gort__os_now();
        if (all_have_halted(scope, now >= signal_at)) {
            return true;
        }
        if (now >= deadline) {
            return false;
        }
        signal_at = now >= signal_at ? now + SIGNAL_INTERVAL : signal_at;
    }
}

void gort__world_start(void) {
    FOR_EACH_M(m) {
        atomic_fetch_and(&m->attention, ~(unsigned)M_FREEZE);
    }
    store_relaxed(&gort__world.stopper, NULL);
    store_relaxed(&gort__world.stopper_m, NULL);
    atomic_store(&gort__world.stopped, false);
    gort__os_futex_wake_all(&gort__world.stopped);
}

/* ---- Reading the stopped world ---- */

static struct g_position at_call(const struct switch_frame *frame) {
    return (struct g_position){.frame = frame, .sp = frame ? (char *)(frame + 1) : NULL};
}

struct g_position gort__world_position(const struct g *g) {
    void *sp = load_acquire(&g->sp);
    const struct m *m = g->m;
    if (sp || !m || m == load_relaxed(&gort__world.stopper_m) || m->halt == HALT_NONE) {
        return at_call(sp);
    }
    if (m->halt == HALT_ANNOUNCED) {
        return (struct g_position){.frame = &m->call.frame, .sp = m->call.sp};
    }
    if (m->context) {
        return (struct g_position){.context = m->context,
                                   .sp = (char *)gort__arch_context_sp(m->context)};
    }
    return at_call(m->captured);
}
