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

/* What is there for the taking: the work of a P that is not running, or spare newgs. */
static bool steal_without_waiting(struct p *p, struct p *victim) {
    if (gort__p_state(victim) != P_RUNNING || gort__shuffled(2)) {
        return steal_at_once(p, victim);
    }
    return gort__newq_count(&victim->newq) + gort__newq_count(&victim->backlog) > 1 &&
           steal_newgs(p, victim);
}

/* A victim as it was before the wait. */
struct glimpse {
    uint64_t switches, tail;
    bool had_newg;
};

static bool steal_what_waited(struct p *p, struct p *victim, struct glimpse before) {
    if (load_relaxed(&victim->switches) == before.switches) {
        return steal_at_once(p, victim);
    }
    if (load_relaxed(&victim->runq.head) < before.tail) {
        return steal_ring(p, victim);
    }
    return before.had_newg && steal_newgs(p, victim);
}

void gort__steal_patiently(struct p *p, struct p *const *victims, size_t count) {
    struct glimpse glimpses[MOST_VICTIMS];
    for (size_t i = 0; i < count; i++) {
        struct p *victim = victims[i];
        if (steal_without_waiting(p, victim)) {
            return;
        }
        glimpses[i] = (struct glimpse){load_relaxed(&victim->switches),
                                       load_relaxed(&victim->runq.tail), gort__p_has_newgs(victim)};
    }
    wait_a_moment();
    for (size_t i = 0; i < count && !steal_what_waited(p, victims[i], glimpses[i]); i++) {
    }
}
