/* span.c: opening a span with the policy's grant, charging it when it closes, and timing turns. */
#include "sched/state/span.h"

#include "sched/state/work.h"

void gort__span_open(struct p *p, struct grant grant, int64_t now) {
    struct open_span *span = &p->span;
    uint64_t switches = load_relaxed(&p->switches);
    span->lanes = &p->lanes[grant.place.priority];
    span->open = grant.open;
    span->is_extension = grant.is_extension;
    span->first_switch = switches + 1;
    span->last_switch = switches + grant.turns;
    store_relaxed(&span->began, now);
    span->turn_began = 0;
    store_relaxed(&span->priority, (uint8_t)grant.place.priority);
    store_relaxed(&span->lane, (uint8_t)grant.place.lane);
    store_relaxed(&p->clock, now);
    store_relaxed(&p->tick_at, switches + (grant.turns > 0));

    bool is_displaceable =
        grant.place.priority == PRIORITY_BACKGROUND && !grant.higher_priority_waits &&
        !gort__options.async_preempt_off; /* or nothing could stop the displaced */
    if (unlikely(is_displaceable != load_relaxed(&span->is_displaceable))) {
        store_relaxed(&span->is_displaceable, is_displaceable);
        atomic_fetch_add(&gort__sched.displaceable_count, is_displaceable ? 1 : -1);
    }
}

int64_t gort__span_close(struct p *p, int64_t now) {
    struct open_span *open = &p->span;
    struct span span = {.place = gort__span_place(p),
                        .length = now - load_relaxed(&open->began),
                        .turns = load_relaxed(&p->switches) + 1 - open->first_switch,
                        .preempted = open->preempted};
    if (span.place.lane == LANE_NONE) {
        return 0;
    }
    store_relaxed(&open->lane, LANE_NONE);
    open->preempted = 0;
    gort__call_for_tick(p);
    struct demand demand = gort__p_demand(p, ALL_LANES);
    /* A displaced span ends while background work is paused, and so left out of that. */
    demand.lanes[span.place.priority] = gort__p_lanes(p, span.place.priority);
    if (gort__share_charge(p->shares, &span, &demand, gort__options.slice_ns)) {
        gort__lanes_all_to_backlog(open->lanes);
    }
    return span.length;
}

void gort__span_change_priority(struct p *p, enum priority priority) {
    int64_t now = gort__os_now();
    gort__span_close(p, now);
    gort__span_open(p, (struct grant){.place = {priority, LANE_YIELDED}}, now);
}

/* A span opens with a tick due after one turn, so that its first turn ends here and is timed. If
 * that turn was short, the tick is put off until the end of the grant. */
void gort__turn_end(struct p *p, struct g *g) {
    struct open_span *span = &p->span;
    if (span->turn_began == 0) {
        return;
    }
    int64_t now = gort__os_now();
    gort__g_add_turn(g, now - span->turn_began);
    span->turn_began = 0;
    store_relaxed(&p->clock, now);
    if (load_relaxed(&p->tick_at) == span->first_switch &&
        now - load_relaxed(&span->began) < TICK_PERIOD) {
        store_relaxed(&p->tick_at, span->last_switch);
    }
}
