/* retake.c: the retaker's side of enter.h's protocol. */
#include "sched/proc/retake.h"

#include "os/wait.h"
#include "sched/proc/idle.h"
#include "sched/proc/priority.h"
#include "sched/state/observe.h"
#include "sched/state/span.h"

static _Atomic bool has_barrier;

void gort__retakes_start(void) {
    atomic_store(&has_barrier, gort__os_barrier_register());
}

bool gort__retakes_need_fences(void) {
    return !atomic_load(&has_barrier);
}

void gort__barrier(void) {
    if (gort__os_barrier()) {
        return;
    }
    /* The program has entered a sandbox. An entry that is already under way has no fence, but no
     * processor keeps a store to itself for longer than a tick of the kernel. */
    atomic_store(&has_barrier, false);
    FOR_EACH_M(m) {
        atomic_fetch_or(&m->attention, M_FENCE);
    }
    gort__os_nap(20 * MILLISECOND);
}

struct p *gort__m_lose_p(struct m *m) {
    struct g *g = load_relaxed(&m->g);
    struct p *p = gort__m_unbind(m);
    if (gort__p_state(p) == P_SYSCALL) {
        gort__p_move(p, P_SYSCALL, P_RUNNING);
    } else {
        gort__g_move(g, G_RUNNING, G_SYSCALL);
    }
    gort__trace(TRACE_STOP, p, g, G_SYSCALL);
    atomic_fetch_or(&m->attention, M_NO_P);
    return p;
}

/* After the barrier: takes the P, if m is outside the runtime and still in the same turn. */
static bool decide(const struct retake *retake, struct m *m) {
    if (atomic_load(&m->inside) || load_relaxed(&m->p) != retake->p ||
        load_relaxed(&retake->p->switches) != retake->switches) {
        return false;
    }
    struct g *g = load_relaxed(&m->g);
    gort__m_lose_p(m);
    if (retake->action == ACTION_DETACH) {
        /* Until it was noticed, it held the P as surely as if it had been computing. */
        gort__g_add_turn(g, gort__os_now() - load_relaxed(&retake->p->span.began));
        gort__g_note_blocked(g, true);
        atomic_fetch_or(&m->attention, M_DETACHED);
    } else if (retake->action == ACTION_DISPLACE) {
        gort__displaced(m);
    }
    return true;
}

/* An M that is changing Ps may be found through two of them. So M_RETAKE is cleared only once every
 * decision has been made. */
void gort__retake(struct retake *retakes, size_t count) {
    GORT_ASSERT(count <= MOST_RETAKES);
    struct m *asked[MOST_RETAKES];
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        asked[i] = load_acquire(&retakes[i].p->m);
        if (asked[i]) {
            atomic_fetch_or(&asked[i]->attention, M_RETAKE);
            any = true;
        }
    }
    /* Each thread either sees those stores at its next entry, or is seen to be inside. */
    if (any && !gort__retakes_need_fences()) {
        gort__barrier();
    }
    gort__racy();
    for (size_t i = 0; i < count; i++) {
        retakes[i].from = asked[i] && decide(&retakes[i], asked[i]) ? asked[i] : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (asked[i]) {
            atomic_fetch_and(&asked[i]->attention, ~(unsigned)M_RETAKE);
        }
    }
}
