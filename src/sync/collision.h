/* collision.h: leaving a channel to the other Ps, where sharing it is slower than taking turns.
 *
 * Goroutines that do little but pass messages through one channel run several times faster on one P
 * than on two, which spend their time moving cache lines back and forth. How little depends on the
 * machine, and on which cores the two have just now. So a P that keeps finding a channel locked
 * tries it out: it stands aside, and stays so for as long as the channel's traffic is the greater
 * for it. */
#ifndef GORT_SYNC_COLLISION_H
#define GORT_SYNC_COLLISION_H

#include "sched/state/g.h"

/* Inside the runtime, with no lock held, for a caller that has found the channel locked and may
 * wait. One that is urgent, or holds a lock of its own, never stands aside. */
void gort__chan_collided(const struct g *self, const gort_chan *ch);

#endif
