/* pace.h: the moment between two pieces of a loop, or two items of a pipeline. */
#ifndef GORT_PARALLEL_PACE_H
#define GORT_PARALLEL_PACE_H

/* Outside the runtime: lets others run if it is their turn. gort-sim makes a choice here. */
void gort__between_pieces(void);

#endif
