/* work.h: what is waiting on a P, or on any. From anybody but a P's owner these are hints. */
#ifndef GORT_SCHED_STATE_WORK_H
#define GORT_SCHED_STATE_WORK_H

#include "sched/state/sched.h"

#define ALL_LANES (LANE_BIT(LANE_NONE) - 1)

/* The lanes of one priority that have work. The ring and runq.next count as part of theirs. */
static inline uint32_t gort__p_lanes(const struct p *p, enum priority priority) {
    bool has_ring = priority == PRIORITY_NORMAL && !gort__runq_is_empty(&p->runq);
    return gort__lanes_with_work(&p->lanes[priority]) | (has_ring ? LANE_BIT(LANE_WOKEN) : 0);
}

/* Those of them that are in `set`, at each priority. */
static inline struct demand gort__p_demand(const struct p *p, uint32_t set) {
    struct demand demand = {0};
    FOR_EACH_PRIORITY(priority) {
        demand.lanes[priority] = gort__p_lanes(p, priority) & set;
    }
    return demand;
}

/* The lanes that have work at this priority or a higher one. */
static inline uint32_t gort__p_lanes_from(const struct p *p, enum priority least) {
    uint32_t lanes = 0;
    FOR_EACH_PRIORITY(priority) {
        lanes |= priority >= least ? gort__p_lanes(p, priority) : 0;
    }
    return lanes;
}

static inline uint32_t gort__p_work(const struct p *p) {
    return gort__p_lanes_from(p, PRIORITY_BACKGROUND);
}

static inline bool gort__p_has_work(const struct p *p) {
    return gort__p_work(p) != 0;
}

/* How many wait, at this priority or a higher one. */
static inline uint64_t gort__p_queued(const struct p *p, enum priority least) {
    uint64_t count = least <= PRIORITY_NORMAL ? gort__runq_length(&p->runq) : 0;
    for (enum priority priority = least; priority <= load_relaxed(&gort__sched.highest);
         priority++) {
        count += gort__lanes_length(&p->lanes[priority]);
    }
    return count;
}

/* The lanes that have work on any P. */
static inline uint32_t gort__all_work(void) {
    uint32_t lanes = 0;
    FOR_EACH_ACTIVE_P(p) {
        lanes |= gort__p_work(p);
    }
    return lanes;
}

/* With the world stopped: visits every newg, most of them under a runtime lock. */
static inline void gort__world_each_newg(newg_visitor visit, void *arg) {
    FOR_EACH_P(p) {
        for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
            gort__lanes_each_newg(&p->lanes[priority], visit, arg);
        }
    }
}

#endif
