/* timeline.h: turning the scheduler's events into slices, arrows and marks, in Chrome's
 * trace-event format. docs/tracing.md describes the result. Owner: the trace's writer. */
#ifndef GORT_DEBUG_TRACE_TIMELINE_H
#define GORT_DEBUG_TRACE_TIMELINE_H

#include "debug/trace/ring.h"

/* With the file open. Returns the time at which the trace starts, or -ENOMEM. */
int64_t gort__timeline_begin(void);
/* Events come in order of time. */
void gort__timeline_add(int track, const struct trace_record *record, const char *name);
/* Draws whatever is still going on as far as `now`, and frees the timeline. */
void gort__timeline_end(int64_t now);

#endif
