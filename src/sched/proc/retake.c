#include "sched/proc/retake.h"

#include "os/wait.h"
#include "sched/proc/idle.h"
#include "sched/proc/threads.h"
#include "sched/state/observe.h"

static _Atomic bool need_fences;

void gort__retakes_start(void) {
    atomic_store(&need_fences, !gort__os_barrier_register());
}

bool gort__retakes_need_fences(void) {
    return atomic_load(&need_fences);
}

/* Makes each thread either see the caller's stores at its next entry, or be seen to be inside. */
static void entry_barrier(void) {
    if (gort__retakes_need_fences() || gort__os_barrier()) {
        return;
    }
    /* The program has entered a sandbox. An entry that is already under way has no fence, but no
     * processor keeps a store to itself for longer than a tick of the kernel. */
    atomic_store(&need_fences, true);
    FOR_EACH_M(m) {
        atomic_fetch_or(&m->attention, M_FENCE);
    }
    gort__os_nap(20 * MILLISECOND);
}

struct p *gort__m_lose_p(struct m *m) {
    struct g *g = load_relaxed(&m->g);
    struct p *p = gort__m_unbind(m);
    gort__threads_note_taken(g);
    if (gort__p_state(p) == P_SYSCALL) {
        gort__p_move(p, P_SYSCALL, P_RUNNING);
    } else {
        gort__g_move(g, G_RUNNING, G_SYSCALL);
    }
    gort__trace(TRACE_STOP, p, g, G_SYSCALL);
    atomic_fetch_or(&m->attention, M_NO_P);
    return p;
}

bool gort__retake(struct p *p, uint64_t switches, bool detaches) {
    struct m *m = load_acquire(&p->m);
    if (!m) {
        return false;
    }
    atomic_fetch_or(&m->attention, M_RETAKE);
    entry_barrier();
    gort__racy();
    bool retaken = !atomic_load(&m->inside) && load_relaxed(&m->p) == p &&
                   load_relaxed(&p->switches) == switches;
    if (retaken) {
        gort__m_lose_p(m);
        store_relaxed(&load_relaxed(&m->g)->keeps_blocking, detaches);
        atomic_fetch_or(&m->attention, detaches ? M_DETACHED : 0);
    }
    atomic_fetch_and(&m->attention, ~(unsigned)M_RETAKE);
    return retaken;
}
