/* steal.c: moving work from another P's queues to one's own.
 *
 * A thief looks at its victims twice, a few microseconds apart. The difference tells
 * policy/spread.h whether their work is really waiting, or is about to run where it is. */
#include "sched/loop/steal.h"

#include "sched/policy/spread.h"
#include "sched/proc/ready.h"

static bool count_steal(struct p *p, const struct p *victim, uint32_t count) {
    if (count > 0) {
        add_owned(&p->counters.steals, 1);
        gort__trace(TRACE_STEAL, p, &load_relaxed(&p->m)->g0, (uint64_t)victim->id << 32 | count);
    }
    return count > 0;
}

/* ---- Each of these returns how many it has moved ---- */

static uint32_t steal_ring(struct p *p, struct p *victim) {
    struct g *stealable[RUNQ_BATCH];
    uint32_t count = gort__runq_grab(&victim->runq, stealable);
    for (uint32_t i = 0; i < count; i++) {
        gort__queue_in_ring(p, stealable[i]);
    }
    return count;
}

static uint32_t steal_next(struct p *p, struct p *victim) {
    struct g *g = gort__runq_take_next(&victim->runq);
    if (g) {
        gort__queue_in_ring(p, g);
    }
    return g != NULL;
}

static uint32_t steal_newest(struct newq *to, struct newq *from) {
    struct newg stealable[NEWG_BATCH];
    uint32_t most = (uint32_t)gort__earlier(gort__newq_room(to), NEWG_BATCH);
    uint32_t count = gort__newq_count(from) > 0 ? gort__newq_grab(from, stealable, most, true) : 0;
    for (uint32_t i = 0; i < count; i++) {
        gort__newq_push(to, &stealable[i]);
    }
    return count;
}

static uint32_t usable_lanes(const struct p *p) {
    return load_relaxed(&p->m_is_in_reserve) ? ALL_LANES & ~LANES_STARTING : ALL_LANES;
}

bool gort__has_work_for(const struct p *p, const struct p *home) {
    return gort__p_work(home) & usable_lanes(p);
}

/* From the lane that has waited longest, or else from LANE_NEW. */
static uint32_t steal_lanes(struct p *p, struct p *victim, enum priority priority) {
    struct lanes *to = &p->lanes[priority];
    struct lanes *from = &victim->lanes[priority];
    enum lane lane = gort__lanes_oldest(from, usable_lanes(p));
    uint32_t count = lane == LANE_NONE ? 0 : gort__lanes_move(to, from, lane, NEVER);
    return count > 0 || !(usable_lanes(p) & LANE_BIT(LANE_NEW))
               ? count
               : steal_newest(&to->newq, &from->newq);
}

/* ---- Stealing ---- */

/* Takes from the first place that has anything, among those that `stealable` allows, going down the
 * priorities as far as `least`. Only the normal priority has a ring and a `next`. */
static bool steal(struct p *p, struct p *victim, unsigned stealable, enum priority least) {
    uint32_t count = 0;
    FOR_EACH_PRIORITY(priority) {
        unsigned wanted = priority < least              ? 0
                          : priority == PRIORITY_NORMAL ? stealable
                                                        : stealable & STEAL_LANES;
        count += count == 0 && (wanted & STEAL_RING) ? steal_ring(p, victim) : 0;
        count += count == 0 && (wanted & STEAL_LANES) ? steal_lanes(p, victim, priority) : 0;
        count += count == 0 && (wanted & STEAL_NEXT) ? steal_next(p, victim) : 0;
    }
    return count_steal(p, victim, count);
}

static struct victim_view view_of(const struct p *victim, enum priority least) {
    struct victim_view view = {
        .is_running = gort__p_state(victim) == P_RUNNING && !gort__shuffled(2),
        .switches = load_relaxed(&victim->switches),
        .ring_head = load_relaxed(&victim->runq.head),
        .ring_tail = load_relaxed(&victim->runq.tail),
    };
    FOR_EACH_PRIORITY(priority) {
        view.queued += priority >= least ? gort__lanes_length(&victim->lanes[priority]) : 0;
    }
    return view;
}

void gort__steal_patiently(struct p *p, struct p *const *victims, size_t count,
                           enum priority least) {
    struct victim_view before[MOST_VICTIMS];
    for (size_t i = 0; i < count; i++) {
        before[i] = view_of(victims[i], least);
        if (steal(p, victims[i], gort__stealable_at_once(&before[i]), least)) {
            return;
        }
    }
    for (int64_t until = gort__os_now() + STEAL_PATIENCE; gort__os_now() < until;) {
        gort__arch_pause();
    }
    for (size_t i = 0; i < count; i++) {
        struct victim_view after = view_of(victims[i], least);
        if (steal(p, victims[i], gort__stealable_after_waiting(&before[i], &after), least)) {
            return;
        }
    }
}

void gort__even_out(struct p *p, struct p *other, int64_t now) {
    FOR_EACH_PRIORITY(priority) {
        struct lanes *to = &p->lanes[priority];
        struct lanes *from = &other->lanes[priority];
        uint32_t busy = load_relaxed(&from->busy) & usable_lanes(p);
        if (!busy || !gort__evens_out(gort__p_demand(p, usable_lanes(p)), priority)) {
            continue;
        }
        FOR_EACH_LANE(lane, busy) {
            int64_t before = gort__overdue_before(lane, gort__lane_since(to, lane), now);
            if (gort__lane_since(from, lane) < before) {
                count_steal(p, other, gort__lanes_move(to, from, lane, before));
            }
        }
    }
}
