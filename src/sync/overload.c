/* overload.c: each thread times one hold at a time, and remembers one lock whose holds are long.
 *
 * Whatever uses the thread-locals is not inlined, so that their address outlives no switch. */
#include "sync/overload.h"

#include "sched/goroutine/enter.h"
#include "sched/policy/contention.h"
#include "sched/state/work.h"
#include "sync/ctx_record.h"

__attribute__((used)) THREAD_LOCAL const void *gort__timed_lock; /* assembly reads it */

static THREAD_LOCAL struct {
    uint64_t turn; /* in which the timed hold began */
    int64_t began;
    int64_t last_ended, last_length;
    const void *limiter; /* the lock under which this thread has been spending its time */
} timing;

static struct p *own_p(void) {
    struct m *m = gort__current_m();
    return m ? load_relaxed(&m->p) : NULL;
}

/* Changes whenever the caller stops running. */
static uint64_t own_turn(void) {
    const struct p *p = own_p();
    return p ? load_relaxed(&p->switches) : 0;
}

/* The length of the last hold if this lock is the limiter, and otherwise 0. */
static NOINLINE int64_t limiting_hold(const void *lock) {
    return timing.limiter == lock ? timing.last_length : 0;
}

static void let_others_arrive(int64_t last_hold) {
    int64_t began = gort__os_now();
    const struct p *p;
    do {
        gort_yield();
        p = own_p();
    } while (p && gort__lets_more_arrive(gort__p_work(p), gort__os_now() - began, last_hold));
}

/* Of nested holds, the outermost is timed. A lock stays the limiter only if this hold is long. */
static NOINLINE void begin_timing(const void *lock) {
    if (gort__timed_lock && timing.turn == own_turn()) {
        return;
    }
    gort__timed_lock = lock;
    timing.turn = own_turn();
    timing.began = gort__os_now();
    if (timing.limiter == lock) {
        timing.limiter = NULL;
    }
}

NOINLINE void gort__job_end_timed(void) {
    int64_t now = gort__os_now();
    int64_t inside = now - timing.began;
    int64_t outside = timing.began - timing.last_ended;
    if (timing.turn == own_turn() && gort__is_limiter(inside, outside)) {
        timing.limiter = gort__timed_lock;
        timing.last_length = inside;
    }
    timing.last_ended = now;
    gort__timed_lock = NULL;
}

static bool has_deadline(int64_t own) {
    const gort_ctx *ctx = gort__self()->ctx;
    return own != NEVER || (ctx && ctx->deadline != NEVER);
}

void gort__job_begin(const void *lock, int64_t deadline) {
    const struct p *p = own_p();
    if (!p || !has_deadline(deadline) || !gort__p_has_work(p)) {
        return;
    }
    int64_t last_hold = limiting_hold(lock);
    if (last_hold > 0) {
        let_others_arrive(last_hold);
    }
    begin_timing(lock);
}
