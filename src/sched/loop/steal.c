/* steal.c: a thief takes only work that has waited a moment.
 *
 * Most Gs are woken by a goroutine that is about to park, and run on its P within nanoseconds.
 * Moving one of those to another core costs more than it could save, and drags its channels
 * along. */
#include "sched/loop/steal.h"

#include "sched/proc/ready.h"

/* Several times what it costs to move a goroutine's cache lines between cores. */
#define PATIENCE (3 * MICROSECOND)

static bool count_steal(struct p *p, const struct p *victim, uint32_t count) {
    if (count > 0) {
        add_owned(&p->counters.steals, 1);
        gort__trace(TRACE_STEAL, p, &load_relaxed(&p->m)->g0, (uint64_t)victim->id << 32 | count);
    }
    return count > 0;
}

static bool steal_ring(struct p *p, struct p *victim) {
    struct g *loot[RUNQ_SLOTS / 2];
    uint32_t count = gort__runq_grab(&victim->runq, loot, 2);
    for (uint32_t i = 0; i < count; i++) {
        gort__queue_local(p, loot[i]);
    }
    if (count > 0) { /* they have waited once already */
        p->lanes.round_end = load_relaxed(&p->runq.tail);
    }
    return count_steal(p, victim, count);
}

static bool steal_next(struct p *p, struct p *victim) {
    struct g *g = gort__runq_take_next(&victim->runq);
    if (g) {
        gort__queue_local(p, g);
    }
    return count_steal(p, victim, g != NULL);
}

static uint32_t move_newgs(struct newq *to, struct newq *from) {
    struct newg loot[NEWG_BATCH];
    uint32_t most = (uint32_t)gort__earlier(gort__newq_room(to), NEWG_BATCH);
    uint32_t count = gort__newq_count(from) > 0 ? gort__newq_grab(from, loot, most) : 0;
    for (uint32_t i = 0; i < count; i++) {
        gort__newq_push(to, &loot[i]);
    }
    return count;
}

static bool steal_newgs(struct p *p, struct p *victim) {
    return count_steal(p, victim, move_newgs(&p->backlog, &victim->backlog)) ||
           count_steal(p, victim, move_newgs(&p->newq, &victim->newq));
}

static bool steal_at_once(struct p *p, struct p *victim) {
    return steal_ring(p, victim) || steal_newgs(p, victim) || steal_next(p, victim);
}

static void wait_a_moment(void) {
    for (int64_t until = gort__os_now() + PATIENCE; gort__os_now() < until;) {
        gort__arch_pause();
    }
}

bool gort__steal_patiently(struct p *p, struct p *victim) {
    if (gort__p_state(victim) != P_RUNNING || gort__shuffled(2)) {
        return steal_at_once(p, victim);
    }
    if (gort__newq_count(&victim->newq) + gort__newq_count(&victim->backlog) > 1 &&
        steal_newgs(p, victim)) {
        return true;
    }
    uint64_t switches = load_relaxed(&victim->switches);
    uint64_t tail = load_relaxed(&victim->runq.tail);
    bool had_newg = gort__p_has_newgs(victim);
    wait_a_moment();
    if (load_relaxed(&victim->switches) == switches) {
        return steal_at_once(p, victim);
    }
    if (load_relaxed(&victim->runq.head) < tail) {
        return steal_ring(p, victim);
    }
    return had_newg && steal_newgs(p, victim);
}
