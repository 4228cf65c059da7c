/* strategy.h: how a seed chooses who goes next, and who stalls. */
#ifndef GORT_SIM_STRATEGY_H
#define GORT_SIM_STRATEGY_H

#include "calls.h"
#include "sim.h"

/* Whatever can take a turn: a goroutine, or an alarm that is due. */
struct actor {
    struct link link; /* order.c's */
    void (*act)(struct actor *actor);
    uint32_t goroutine; /* its id, or 0 for an alarm */
    bool is_offered;

    int64_t priority; /* 0 until it is first offered */
    uintptr_t object; /* of its next step */
    uint32_t visits;  /* how often this run has come to the place of that step */
    uint32_t slot;    /* among the candidates */
};

void gort__sim_strategy_begin(void);

/* Whether this run makes a choice before such a call, and after it. */
bool gort__sim_chooses_before(uintptr_t object);
bool gort__sim_chooses_after(uintptr_t object);

/* For order.c. A choice needs two candidates or more. */
void gort__sim_strategy_add(struct actor *actor, uint64_t place, uintptr_t object);
void gort__sim_strategy_yield(struct actor *actor);
void gort__sim_strategy_remove(struct actor *actor);
struct actor *gort__sim_strategy_choose(bool evenly);

/* Under GORT_SIM_STALLS, time may pass before a goroutine's step. Returns a number from which to
 * work out how much, or 0 for none. */
uint32_t gort__sim_strategy_stall(const struct actor *actor);

#endif
