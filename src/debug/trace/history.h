/* history.h: the flight recorder's memory, a queue of the latest events. Owner: the trace's writer.
 *
 * Events are kept as they come, since formatting them would cost far more than recording does. */
#ifndef GORT_DEBUG_TRACE_HISTORY_H
#define GORT_DEBUG_TRACE_HISTORY_H

#include "debug/trace/ring.h"

struct history;

/* Returns NULL if memory is short. */
struct history *gort__history_new(int64_t start, int64_t window);
void gort__history_free(struct history *history);

/* A trace_visit_fn, whose `arg` is the history. */
void gort__history_add(void *arg, int track, const struct trace_record *record, const char *text);
/* Forgets what has left the window. Returns the time from which it knows everything. */
int64_t gort__history_age(struct history *history, int64_t now);
/* Visits what it holds, after a TRACE_RUN for each goroutine that was running at that time. */
void gort__history_replay(const struct history *history, trace_visit_fn visit, void *arg);

#endif
