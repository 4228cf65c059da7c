/* order.h: who goes next: the choice of the strategy, or of a script. */
#ifndef GORT_SIM_ORDER_H
#define GORT_SIM_ORDER_H

#include "choices.h"
#include "strategy.h"

void gort__sim_order_begin(void);

/* Makes the actor one of the candidates. `place` stands for where in the program it is. */
void gort__sim_offer(struct actor *actor, uint64_t place, uintptr_t object);
/* The same for the goroutine that is running, and could simply go on. */
void gort__sim_offer_again(struct actor *actor, uint64_t place, uintptr_t object);
/* The same for one that wants the others to go first. */
void gort__sim_offer_last(struct actor *actor, uint64_t place);
/* Does nothing if it is not a candidate. */
void gort__sim_withdraw(struct actor *actor);

/* A goroutine has ended its turn at `spot`, whose last number is left to count the choices. */
void gort__sim_order_note_turn(struct spot spot);

/* Withdraws one candidate and returns it, or returns NULL. `evenly` sets the strategy aside. */
struct actor *gort__sim_choose(bool evenly);

#endif
