/* history.h: the few events that explain a long run, kept apart from its many steps. */
#ifndef GORT_SIM_HISTORY_H
#define GORT_SIM_HISTORY_H

#include "steps.h"

struct event {
    uint64_t index; /* of the step */
    struct step step;
    char text[192];
};

void gort__sim_history_begin(void);

/* Says what came of a step, by default the latest. Neither affects the run. */
PRINTF_LIKE(2) void gort__sim_history_add_at(uint64_t index, const char *format, ...);
#define gort__sim_history_add(...) gort__sim_history_add_at(gort__sim_steps.count - 1, __VA_ARGS__)

uint64_t gort__sim_history_count(void);
/* Returns NULL for the middle of a long history, which is not kept. */
const struct event *gort__sim_history_at(uint64_t number);

/* Seconds, to the microsecond. */
struct seconds {
    char text[24];
};
struct seconds gort__sim_seconds(int64_t duration);

#endif
