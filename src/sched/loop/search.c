/* search.c: how an M with nothing to run finds work on other Ps.
 *
 * A spinner visits them again and again, for as long as policy/spread.h says that is worth it, and
 * steal.c moves what it finds. An M with no P at all can take one that is running only background
 * work. */
#include "sched/loop/search.h"

#include "os/wait.h"
#include "sched/goroutine/signals.h"
#include "sched/loop/steal.h"
#include "sched/loop/tick.h"
#include "sched/policy/spread.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/proc/world.h"
#include "sched/state/span.h"

enum { PAUSES_BETWEEN_LOOKS = 8 };

static bool goes_on_spinning(struct m *m) {
    if (!m->spinning &&
        gort__may_spin(load_relaxed(&gort__sched.spinning_count), gort__busy_p_count())) {
        gort__start_spinning(m);
    }
    return m->spinning;
}

/* Visits the other Ps, for work that has been waiting or a timer that is overdue. It sets
 * *saw_work if there was work, even if its own P got to it first. */
static void visit_others(struct m *m, struct p *p, bool *saw_work) {
    int64_t now = load_relaxed(&p->clock);
    uint32_t count = (uint32_t)gort__proc_count();
    uint32_t first = gort__random_below(&p->random, count);
    struct p *victims[MOST_VICTIMS];
    size_t found = 0;
    for (uint32_t i = 0; i < count && found < MOST_VICTIMS; i++) {
        int id = (int)(first + i < count ? first + i : first + i - count);
        if (id == p->id || !gort__p_is_active(id)) {
            continue;
        }
        struct p *other = gort__procs[id];
        bool is_running = gort__p_state(other) == P_RUNNING;
        gort__gather_timers(m, &other->timers, is_running ? now - TIMER_GRACE : now);
        if (gort__has_work_for(p, p)) {
            return;
        }
        if (gort__has_work_for(p, other)) {
            victims[found++] = other;
        }
    }
    if (found > 0) {
        gort__steal_patiently(p, victims, found, PRIORITY_BACKGROUND);
        *saw_work = true;
    }
}

static void nap(struct m *m, int64_t length) {
    int64_t now = gort__os_now();
    length = gort__earlier(length, gort__next_timer() - now);
    if (length > 0) {
        gort__m_rest_begin(m);
        gort__os_nap(length);
        gort__m_rest_end(m);
    }
}

struct g *gort__search(struct m *m, struct p *p) {
    struct search search = {0};
    while (!load_relaxed(&gort__sched.resizing) && gort__proc_count() > 1 && goes_on_spinning(m)) {
        visit_others(m, p, &search.saw_work);
        struct g *g = gort__tick(m, p);
        if (g || gort__busy_p_count() <= 0) {
            return g;
        }
        enum search_step step = gort__search_step(&search, load_relaxed(&p->clock),
                                                  load_relaxed(&gort__sched.spinning_count));
        if (step == SEARCH_END) {
            break;
        }
        if (step == SEARCH_NAP) {
            nap(m, search.nap);
        }
        for (int i = 0; step == SEARCH_SPIN && i < PAUSES_BETWEEN_LOOKS; i++) {
            gort__arch_pause();
        }
    }
    return NULL;
}

/* ---- Taking a P from background work ---- */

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

/* It fails if no span is displaceable any longer, or if the P's thread is inside the runtime. Such
 * a P is about to tick, and will find the work by itself. */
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
