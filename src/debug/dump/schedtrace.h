/* schedtrace.h: GORT_DEBUG=schedtrace and scheddetail. Nothing is stopped for them, so the
 * figures of one line may be from slightly different moments. */
#ifndef GORT_DEBUG_DUMP_SCHEDTRACE_H
#define GORT_DEBUG_DUMP_SCHEDTRACE_H

#include <stdint.h>

void gort__schedtrace_start(void);
/* Returns when the next line is due, or NEVER. */
int64_t gort__schedtrace_tick(int64_t now);

#endif
