/* timeline.h: turning the scheduler's events into slices, arrows and marks, in Chrome's
 * trace-event format. docs/tracing.md describes the result. Owner: the trace's writer. */
#ifndef GORT_DEBUG_TRACE_TIMELINE_H
#define GORT_DEBUG_TRACE_TIMELINE_H

#include "debug/trace/ring.h"

struct timeline;

/* Creates the file. Returns 0, having set *opened, or a negative errno. */
int gort__timeline_open(struct timeline **opened, const char *path, int64_t start);
/* A trace_visit_fn, whose `arg` is the timeline. Events come in order of time. */
void gort__timeline_add(void *arg, int track, const struct trace_record *record, const char *text);
/* Both return 0 or the first error in writing, after which nothing more was written. Closing draws
 * whatever is still going on as far as `now`, and frees the timeline. */
int gort__timeline_flush(struct timeline *timeline);
int gort__timeline_close(struct timeline *timeline, int64_t now, uint64_t dropped);

#endif
