/* strategy.h: who goes next. */
#ifndef GORT_SIM_STRATEGY_H
#define GORT_SIM_STRATEGY_H

#include "calls.h"
#include "sim.h"

/* Whatever can take a turn: a goroutine, or an alarm that is due. */
struct actor {
    void (*act)(struct actor *actor);
    int64_t priority; /* 0 until it is first offered */
    uintptr_t object; /* of its next step */
    uint32_t visits;  /* how often this run has come to the place of that step */
    uint32_t slot;    /* among those on offer */
};

void gort__sim_strategy_begin(void);

/* Whether this run makes a choice before such a call, and after it. */
bool gort__sim_chooses_before(uintptr_t object);
bool gort__sim_chooses_after(uintptr_t object);

/* Makes the actor one of the candidates. `address` stands for the place in the program that it is
 * at.
 */
void gort__sim_offer(struct actor *actor, const void *address, uintptr_t object);
/* The same for one that wants the others to go first. */
void gort__sim_offer_last(struct actor *actor, const void *address);
void gort__sim_withdraw(struct actor *actor);

/* Withdraws one candidate and returns it, or returns NULL. `evenly` sets the strategy aside. */
struct actor *gort__sim_choose(bool evenly);

/* Under GORT_SIM_STALLS: whether time is to pass before this goroutine's step. */
bool gort__sim_strategy_stalls(const struct actor *actor);

#endif
