/* gate.h: parks a crowd. A case makes `gate`, and closes it to let the crowd go. */
#ifndef TEST_GATE_H
#define TEST_GATE_H

#include "go.h"

#include <stdatomic.h>

static gort_chan *gate;
static atomic_int started, finished; /* how many have come to the gate, and gone through it */

static inline void wait_at_gate(void *unused) {
    (void)unused;
    started++;
    CHECK_EQ(gort_chan_recv(gate, NULL), -EPIPE);
    finished++;
}

#endif
