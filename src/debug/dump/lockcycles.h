/* lockcycles.h: GORT_DEBUG=lockcycles, which finds goroutines waiting for each other's locks. */
#ifndef GORT_DEBUG_DUMP_LOCKCYCLES_H
#define GORT_DEBUG_DUMP_LOCKCYCLES_H

#include <stdint.h>

void gort__lockcycles_start(void);
void gort__lockcycles_stop(void);
/* Returns when the next search is due, or NEVER. */
int64_t gort__lockcycles_tick(int64_t now);

#endif
