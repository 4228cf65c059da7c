/* controls.h: the functions of gort-sim.h that a run calls. */
#ifndef GORT_SIM_CONTROLS_H
#define GORT_SIM_CONTROLS_H

#include "choices.h"

void gort__sim_controls_begin(void);

#endif
