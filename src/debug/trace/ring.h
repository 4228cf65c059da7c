/* ring.h: where the scheduler's events wait for the trace's writer.
 *
 * Owner:     each P has a ring, which only its owner adds to. Threads without a P share one more,
 *            under a lock. Only the writer removes.
 * Invariant: adding never waits for the writer. What does not fit is dropped, and counted.
 *
 * A P may still be adding an event when a trace ends, so rings last until the runtime stops. */
#ifndef GORT_DEBUG_TRACE_RING_H
#define GORT_DEBUG_TRACE_RING_H

#include "sched/state/observe.h"
#include "sync/labels.h"

enum {
    TRACK_NO_P = MAX_PROCS, /* the other tracks are numbered as the Ps are */
    TRACK_COUNT,
    TRACE_NAME_SIZE = 128, /* a goroutine's name is cut to this, with its terminator */
    TRACE_TEXT_SIZE = TRACE_NAME_SIZE + LABELS_LIMIT + 32,
};

struct trace_record {
    int64_t time;
    uint64_t id;     /* of the goroutine, or 0 for a scheduler or a plain thread */
    uint64_t detail; /* as in enum trace_event; for TRACE_RUN, the goroutine's function */
    uint8_t event;
    uint8_t reason;     /* for a TRACE_STOP to G_WAITING */
    uint8_t text_slots; /* its text is as long as this many records, and follows it */
    bool after_gap;     /* events were dropped just before this one */
};

/* Woken when a ring is filling up. */
extern INTERNAL struct note gort__trace_note;

/* Comes before any other call but gort__trace_rings_free(). Returns false without the memory. */
bool gort__trace_rings_make(void);
/* Forgets what earlier traces left behind, and begins to record. */
void gort__trace_rings_open(void);
/* Stops recording, and gives their memory back. */
void gort__trace_rings_close(void);
/* When the runtime stops. */
void gort__trace_rings_free(void);
/* How many events have ever been dropped. */
uint64_t gort__trace_rings_dropped(void);

/* `text` is a name and then labels (labels.h), either of which may be empty. Only TRACE_RUN and
 * TRACE_LABEL have them. */
typedef void (*trace_visit_fn)(void *arg, int track, const struct trace_record *record,
                               const char *text);
#define TRACE_NO_TEXT "\0"

/* Removes the events up to a time that has passed, and visits them from the earliest. */
void gort__trace_rings_drain(int64_t until, trace_visit_fn visit, void *arg);
/* No event tells of the goroutines that are running already. This makes one up for each. */
void gort__trace_visit_running(int64_t time, trace_visit_fn visit, void *arg);

#endif
