/* steal.c: a thief takes only work that has waited a moment.
 *
 * Most Gs are woken by a goroutine that is about to park, and run on its P within nanoseconds.
 * Moving one of those to another core costs more than it could save, and drags its channels
 * along. */
#include "sched/loop/steal.h"

#include "sched/goroutine/life.h"
#include "sched/loop/sources.h"
#include "sched/proc/ready.h"

/* Several times what it costs to move a goroutine's cache lines between cores. */
#define PATIENCE (3 * MICROSECOND)
#define TIMER_GRACE (10 * MICROSECOND)

static void count_steal(struct p *p, const struct p *victim, uint32_t count) {
    add_owned(&p->counters.steals, 1);
    gort__trace(TRACE_STEAL, p, &load_relaxed(&p->m)->g0, (uint64_t)victim->id << 32 | count);
}

static struct g *steal_ring(struct p *p, struct p *victim) {
    struct g *loot[RUNQ_SLOTS / 2];
    uint32_t count = gort__runq_grab(&victim->runq, loot);
    if (count == 0) {
        return NULL;
    }
    for (uint32_t i = 1; i < count; i++) {
        gort__queue_local(p, loot[i]);
    }
    count_steal(p, victim, count);
    return loot[0];
}

static struct g *steal_newgs(struct p *p, struct p *victim) {
    struct newg loot[NEWG_BATCH];
    int64_t room = gort__newq_room(&p->newq);
    uint32_t count =
        gort__newq_count(&victim->newq) <= 0
            ? 0
            : gort__newq_grab(&victim->newq, loot, (uint32_t)gort__earlier(room + 1, NEWG_BATCH));
    if (count == 0) {
        return NULL;
    }
    for (uint32_t i = 0; i < count - 1; i++) {
        gort__newq_push(&p->newq, &loot[i]);
    }
    count_steal(p, victim, count);
    return gort__life_begin(p, &loot[count - 1]);
}

struct g *gort__steal_at_once(struct p *p, struct p *victim) {
    struct g *g = steal_ring(p, victim);
    if (!g) {
        g = steal_newgs(p, victim);
    }
    if (!g && (g = gort__runq_take_next(&victim->runq))) {
        count_steal(p, victim, 1);
    }
    return g;
}

static void wait_a_moment(void) {
    for (int64_t until = gort__os_now() + PATIENCE; gort__os_now() < until;) {
        gort__arch_pause();
    }
}

static struct g *steal_patiently(struct p *p, struct p *victim) {
    if (gort__p_state(victim) != P_RUNNING || gort__shuffled(2)) {
        return gort__steal_at_once(p, victim);
    }
    struct g *g = gort__newq_count(&victim->newq) > 1 ? steal_newgs(p, victim) : NULL;
    if (g) {
        return g;
    }
    uint64_t switches = load_relaxed(&victim->switches);
    uint64_t tail = load_relaxed(&victim->runq.tail);
    bool had_newg = gort__newq_count(&victim->newq) > 0;
    wait_a_moment();
    if (load_relaxed(&victim->switches) == switches) {
        return gort__steal_at_once(p, victim);
    }
    if (load_relaxed(&victim->runq.head) < tail) {
        return steal_ring(p, victim);
    }
    return had_newg ? steal_newgs(p, victim) : NULL;
}

struct g *gort__steal(struct m *m, struct p *p, bool *saw_churn) {
    int64_t now = load_relaxed(&p->clock);
    uint32_t count = (uint32_t)gort__proc_count();
    uint32_t first = gort__random_below(&p->random, count);
    struct g *g = NULL;
    for (uint32_t i = 0; i < count && !g; i++) {
        struct p *victim = &gort__procs[(first + i) % count];
        if (victim == p) {
            continue;
        }
        bool is_running = gort__p_state(victim) == P_RUNNING;
        g = gort__take_from_timers(m, &victim->timers, is_running ? now - TIMER_GRACE : now);
        if (!g && gort__p_has_work(victim)) {
            g = steal_patiently(p, victim);
            *saw_churn = true;
        }
    }
    return g;
}
