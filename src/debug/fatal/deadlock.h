/* deadlock.h: noticing that nothing in the process can ever run again. */
#ifndef GORT_DEBUG_FATAL_DEADLOCK_H
#define GORT_DEBUG_FATAL_DEADLOCK_H

#include <stdbool.h>
#include <stdint.h>

void gort__deadlock_start(void);
/* For a tick that finds every P idle. Returns when to look again, or NEVER. */
int64_t gort__deadlock_tick(int64_t now, bool idle);

#endif
