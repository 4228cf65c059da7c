#include "sched/loop/search.h"

#include "os/wait.h"
#include "sched/goroutine/pick.h"
#include "sched/loop/sources.h"
#include "sched/loop/steal.h"
#include "sched/proc/idle.h"
#include "sched/proc/world.h"
#include "sched/state/global.h"

/* About what sleeping and being woken again would cost the two threads. */
#define SPIN_TIME (15 * MICROSECOND)
#define SPIN_TIME_AFTER_NAP (2 * MICROSECOND)
#define FIRST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (400 * MICROSECOND)

enum { PAUSES_BETWEEN_LOOKS = 8, GLOBAL_BATCH = 64 };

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

/* Whatever needs no stealing, but for Gs that have used up a slice. */
static struct g *look_nearby(struct m *m, struct p *p, int64_t now) {
    struct g *g = gort__take_from_timers(m, &p->timers, now);
    g = g ? g : gort__take_from_global(p, GLOBAL_BATCH);
    g = g ? g : gort__global_take(GLOBAL_LOCKED);
    g = g ? g : gort__take_global_newg(p, NEWG_BATCH);
    return g ? g : gort__take_from_poller(m, now, NEVER);
}

static struct g *look_everywhere(struct m *m, struct p *p, bool *saw_churn) {
    int64_t now = gort__os_now();
    store_relaxed(&p->clock, now);
    struct g *g = look_nearby(m, p, now);
    if (!g && gort__proc_count() > 1 && start_spinning(m)) {
        g = gort__steal(m, p, saw_churn);
    }
    g = g ? g : gort__pick(p); /* a timer may have spawned one */
    return g ? g : gort__take_long(p);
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
    while (!load_relaxed(&gort__sched.resizing)) {
        struct g *g = look_everywhere(m, p, &saw_churn);
        if (g || !m->spinning || gort__busy_p_count() <= 0) {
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
