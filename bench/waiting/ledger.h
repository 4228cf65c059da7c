/* ledger.h: the memory that one cell of the waiting benchmark shares with its observer.
 *
 * A cell is a process that runs a foreground beside a background. The foreground is a fixed
 * schedule of events, and the cell notes when it dealt with each. The observer does all the
 * measuring, from outside, so a starved cell can neither hide a wait nor fail to end.
 * ../go/waiting.go repeats the layout. */
#ifndef BENCH_LEDGER_H
#define BENCH_LEDGER_H

#include "cli.h"

#include <stdatomic.h>

enum {
    LEDGER_FD = 3,       /* where a cell finds it */
    STEPS_PER_US = 800,  /* of compute(), at four cycles a step and 3.2 GHz */
    CALL_BUFFER = 1024,  /* the queue that the `calls` background sends on */
    CALL_MICROS = 200,   /* and the length of its calls */
    PAUSE_MICROS = 1000, /* how long the other backgrounds sleep */
};

/* Times are nanoseconds on the monotonic clock. */
struct ledger {
    /* Set by the observer before the cell starts. */
    int64_t turn_steps, crowd;     /* the background: the work in a turn, and its goroutines */
    int64_t events, batch, period; /* the foreground: a batch of events is due each period */
    int64_t kept_connections;      /* to be accepted before the background starts */
    int64_t warm_up;               /* from the start of the background to the first event */

    /* Set by the cell. 0 means not yet. */
    _Atomic int64_t port;
    _Atomic int64_t start;  /* when the first event is due */
    _Atomic int64_t turns;  /* that the background has had */
    _Atomic int64_t done[]; /* when each event was dealt with */
};

extern struct ledger *ledger;

/* For the observer: makes a zeroed ledger at LEDGER_FD. */
void ledger_create(int64_t events);
/* For a cell: maps the observer's. */
void ledger_attach(void);

static inline void ledger_begin(void) {
    ledger->start = now_ns() + ledger->warm_up;
}

static inline int64_t due_time(int64_t event) {
    return ledger->start + event / ledger->batch * ledger->period;
}

/* The first event, from this one on, that is not yet due. */
int64_t first_not_due(int64_t event);

#endif
