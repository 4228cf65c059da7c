#include "sched/loop/search.h"

#include "os/wait.h"
#include "sched/loop/gather.h"
#include "sched/loop/steal.h"
#include "sched/loop/tick.h"
#include "sched/proc/idle.h"
#include "sched/proc/world.h"

/* About what sleeping and being woken again would cost the two threads. */
#define SPIN_TIME (15 * MICROSECOND)
#define SPIN_TIME_AFTER_NAP (2 * MICROSECOND)
#define FIRST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (400 * MICROSECOND)

/* By when a running P's own M would have fired a timer. */
#define TIMER_GRACE (10 * MICROSECOND)

enum { PAUSES_BETWEEN_LOOKS = 8 };

/* Spinners are limited to about half of the busy Ps, whose queues they are all reading. */
static bool start_spinning(struct m *m) {
    if (!m->spinning && 2 * load_relaxed(&gort__sched.spinning_count) < gort__busy_p_count()) {
        m->spinning = true;
        atomic_fetch_add(&gort__sched.spinning_count, 1);
    }
    return m->spinning;
}

bool gort__stop_spinning(struct m *m) {
    if (!m->spinning) {
        return false;
    }
    m->spinning = false;
    return atomic_fetch_sub(&gort__sched.spinning_count, 1) == 1;
}

/* Visits the other Ps, for work that has been waiting or a timer that is overdue. It sets
 * *saw_churn if there was work, even if its own P got to it first. */
static void visit_others(struct m *m, struct p *p, bool *saw_churn) {
    int64_t now = load_relaxed(&p->clock);
    uint32_t count = (uint32_t)gort__proc_count();
    uint32_t first = gort__random_below(&p->random, count);
    struct p *victims[MOST_VICTIMS];
    size_t found = 0;
    for (uint32_t i = 0; i < count && found < MOST_VICTIMS; i++) {
        struct p *other = &gort__procs[(first + i) % count];
        if (other == p || !gort__p_is_active(other)) {
            continue;
        }
        bool is_running = gort__p_state(other) == P_RUNNING;
        gort__gather_timers(m, &other->timers, is_running ? now - TIMER_GRACE : now);
        if (gort__p_has_work(p)) {
            return;
        }
        if (gort__p_has_work(other)) {
            victims[found++] = other;
        }
    }
    if (found > 0) {
        gort__steal_patiently(p, victims, found);
        *saw_churn = true;
    }
}

/* Another P keeps waking Gs and running them itself. If this M went idle, each of those wake-ups
 * would wake it again, at the price of a system call. So it sleeps briefly, still counted as a
 * spinner. */
static void nap(struct m *m, int64_t length) {
    int64_t now = gort__os_now();
    length = gort__earlier(length, gort__next_timer() - now);
    if (length > 0) {
        gort__m_rest(m);
        gort__os_nap(length);
        gort__m_rise(m);
    }
}

struct g *gort__search(struct m *m, struct p *p) {
    int64_t give_up_at = 0;
    int64_t nap_length = FIRST_NAP;
    bool saw_churn = false;
    while (!load_relaxed(&gort__sched.resizing) && gort__proc_count() > 1 && start_spinning(m)) {
        visit_others(m, p, &saw_churn);
        struct g *g = gort__tick(m, p);
        if (g || gort__busy_p_count() <= 0) {
            return g;
        }
        int64_t now = load_relaxed(&p->clock);
        if (give_up_at == 0) {
            give_up_at = now + (nap_length == FIRST_NAP ? SPIN_TIME : SPIN_TIME_AFTER_NAP);
        }
        if (now < give_up_at && !(saw_churn && nap_length > FIRST_NAP)) {
            for (int i = 0; i < PAUSES_BETWEEN_LOOKS; i++) {
                gort__arch_pause();
            }
        } else if (saw_churn && load_relaxed(&gort__sched.spinning_count) == 1) {
            nap(m, nap_length);
            nap_length = gort__earlier(2 * nap_length, LONGEST_NAP);
            give_up_at = 0;
            saw_churn = false;
        } else {
            break;
        }
    }
    return NULL;
}
