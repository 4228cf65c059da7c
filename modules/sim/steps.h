/* steps.h: the record of what a run has done. */
#ifndef GORT_SIM_STEPS_H
#define GORT_SIM_STEPS_H

#include "calls.h"
#include "sim.h"

#include "debug/unwind/symbols.h"

enum { STEPS_KEPT = 1 << 20, CALLERS_KEPT = 5 };

/* The return addresses beyond a call's own, and then NULLs, for when that one is in a wrapper. They
 * come from frame pointers, which a program may lack, so only reports use them. */
struct callers {
    const void *sites[CALLERS_KEPT];
};

struct step {
    int64_t time;
    const char *what;   /* a function of gort's, or an event */
    const void *site;   /* a return address in the program, or NULL */
    int64_t result;     /* or NO_RESULT */
    uint32_t goroutine; /* 0 for the clock and the network */
    uint8_t host;
    uint8_t peer; /* one more than the host that a packet is from, or 0 */
    bool resumes; /* it goes on with a call that waited */
    bool waits;   /* it ended by parking */
    struct callers callers;
};

struct steps {
    struct step *ring; /* the last STEPS_KEPT */
    uint64_t count, fingerprint;
};

/* This run's, and under GORT_SIM_TWICE the first run's. */
extern INTERNAL struct steps gort__sim_steps, gort__sim_first_steps;

/* Returns 0 or -ENOMEM. */
int gort__sim_steps_open(void);
/* `again` means that this run must repeat the last one. It fails at the first step that does not.
 */
void gort__sim_steps_begin(bool again);
void gort__sim_steps_end(void);

/* The record stays valid for STEPS_KEPT more steps. */
struct step *gort__sim_steps_add(const char *what, const void *site, uint64_t goroutine, int host);

/* Returns NULL if it is not kept, or is yet to come. */
static inline struct step *gort__sim_step_at(const struct steps *steps, uint64_t index) {
    return index < steps->count && steps->count - index <= STEPS_KEPT
               ? &steps->ring[index % STEPS_KEPT]
               : NULL;
}

/* Where in the program a step was taken. Returns false if that is not known. */
bool gort__sim_step_place(struct symbols *symbols, const struct step *step, struct place *place);

/* Where the two runs part, once the verdict is GORT_SIM_DIVERGED. */
uint64_t gort__sim_steps_parting(void);

#endif
