/* stopper.c: stopping the world. It waits for each M to halt, and signals those that run on. */
#include "sched/runtime/stopper.h"

#include "os/wait.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"

/* A signal is sent again after this, since it is lost if it finds the thread inside the runtime. */
#define SIGNAL_INTERVAL (200 * MICROSECOND)
/* Between looks at /proc for a thread that has gone to sleep. */
#define LOOK_INTERVAL MILLISECOND
/* Pending signals are counted for the whole user, and others' may drain. */
#define REFUSAL_PATIENCE SECOND

/* A caller waits outside the runtime, where it can be stopped or have its P retaken. */
struct g *gort__world_acquire(void) {
    for (unsigned round = 0;; gort__back_off(&round)) {
        struct g *self = gort__enter_with_p();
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
    } else if ((scope == WORLD_EXCEPT_ANNOUNCED || atomic_load(&m->call.is_away)) &&
               !atomic_load(&m->inside) && (atomic_load(&m->attention) & M_ANNOUNCED)) {
        m->halt = HALT_ANNOUNCED;
    }
    return m->halt != HALT_NONE;
}

/* Without /proc, a thread that is waiting for a CPU passes for asleep. Either way it has been
 * through the kernel's scheduler, which is a fence: it sees M_FREEZE, or is seen to be inside. */
static bool is_off_cpu(int thread_id) {
    int asleep = gort__os_thread_is_asleep(thread_id);
    if (asleep >= 0) {
        return asleep;
    }
    int64_t used = gort__os_thread_cpu_time(thread_id);
    return gort__os_thread_cpu_time(thread_id) == used;
}

/* Returns false if the kernel would take no signal. With no timer to be had, a thread that goes to
 * sleep at this very moment is interrupted after all. */
static bool ask_to_halt(struct m *m, enum world_scope scope) {
    if (scope != WORLD_EXCEPT_ASLEEP) {
        return gort__signals_send(m);
    }
    if (is_off_cpu(load_relaxed(&m->thread_id))) {
        m->halt = atomic_load(&m->inside) ? HALT_NONE : HALT_ASLEEP;
        return true;
    }
    return gort__signals_arm_to_stop(m) || gort__signals_send(m);
}

static int await_halts(enum world_scope scope, int64_t deadline) {
    int64_t ask_at = 0;
    int64_t accepted_at = gort__os_now();
    for (unsigned round = 0;; gort__back_off(&round)) {
        int64_t now = gort__os_now();
        bool all = true;
        bool refused = false;
        FOR_EACH_M(m) {
            if (m != load_relaxed(&gort__world.stopper_m) && !has_halted(m, scope)) {
                refused |= now >= ask_at && !ask_to_halt(m, scope);
                all &= m->halt != HALT_NONE;
            }
        }
        if (all) {
            return 0;
        }
        if (refused && now - accepted_at >= REFUSAL_PATIENCE) {
            return -EAGAIN;
        }
        if (now >= deadline) {
            return -ETIMEDOUT;
        }
        if (now >= ask_at) {
            accepted_at = refused ? accepted_at : now;
            ask_at = now + (scope == WORLD_EXCEPT_ASLEEP ? LOOK_INTERVAL : SIGNAL_INTERVAL);
        }
    }
}

int gort__world_stop(struct g *self, enum world_scope scope, int64_t deadline) {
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
    return await_halts(scope, deadline);
}

bool gort__world_is_asleep(const struct g *g) {
    struct m *m = g->m;
    if (!gort__world_is_stopped() || load_acquire(&g->sp) || !m || m->halt != HALT_ASLEEP) {
        return false;
    }
    if (atomic_load(&m->resting)) {
        m->halt = HALT_RESTING;
    }
    return m->halt == HALT_ASLEEP;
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
    if (sp || !m || m == load_relaxed(&gort__world.stopper_m) || m->halt == HALT_NONE ||
        m->halt == HALT_ASLEEP) {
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
