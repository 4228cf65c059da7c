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

enum {
    TRACK_NO_P = MAX_PROCS, /* the other tracks are numbered as the Ps are */
    TRACK_COUNT,
    TRACE_NAME_SIZE = 128, /* a goroutine's name is cut to this, with its terminator */
};

struct trace_record {
    int64_t time;
    uint64_t id;     /* of the goroutine, or 0 for a scheduler or a plain thread */
    uint64_t detail; /* as in enum trace_event; for TRACE_RUN, the goroutine's function */
    uint8_t event;
    uint8_t reason;     /* for a TRACE_STOP to G_WAITING */
    uint8_t name_slots; /* how many of the slots that follow hold the goroutine's name */
    bool after_gap;     /* events were dropped just before this one */
};

/* Woken when a ring is filling up. */
extern INTERNAL struct note gort__trace_note;

/* Forgets what earlier traces left behind, and begins to record. */
void gort__trace_rings_open(void);
/* Stops recording. Returns how many events were dropped. */
uint64_t gort__trace_rings_close(void);
/* Gives their memory back, once they are closed and drained. */
void gort__trace_rings_discard(void);
/* When the runtime stops. */
void gort__trace_rings_free(void);

/* Removes the events up to a time that has passed, and visits them from the earliest. `name` is
 * empty unless the event is the TRACE_RUN of a goroutine that has one. */
typedef void (*trace_visit_fn)(int track, const struct trace_record *record, const char *name);
void gort__trace_rings_drain(int64_t until, trace_visit_fn visit);

#endif
