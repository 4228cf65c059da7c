/* sim.h: the state of a run, which every part of the simulation shares.
 *
 * Owner:     the thread that is in gort_sim_run, except for the atomic fields.
 * Invariant: a run depends on nothing but its seed, its options and the program. Not on earlier
 *            runs, not on addresses of data, which are only ever compared for equality, and not on
 *            where in the code a call is made. */
#ifndef GORT_SIM_SIM_H
#define GORT_SIM_SIM_H

#include "prelude.h"

#include <gort-sim.h>

#include "base/random.h"
#include "sched/state/m.h"

struct sim {
    _Atomic bool running;   /* a run is under way */
    _Atomic uint64_t beats; /* changes at every step, for the watchdog */
    /* The real time at which the process began to end, or 0. The clock runs freely from then. */
    _Atomic int64_t ended_at;

    uint64_t seed, max_steps, flags;
    uint64_t search_number; /* in the process, from 1 */
    uint64_t run_number;    /* in the process, from 1 */
    int thread_count;       /* in the process, as the search began */
    uint64_t last_step;     /* a trial goes no further */
    uint64_t root;          /* the seed, stirred. Every generator starts from it */
    uint64_t random;        /* for small choices; the running goroutine's own, or the loop's */
    uint64_t test_random;   /* the test's own */
    int64_t now;
    int host; /* of the goroutine that is running, or of the timer that is firing */
    int maxprocs, max_threads; /* what the program has set, or 0 */
    bool test_returned;
    int verdict; /* 0 until the run has failed */
    char message[sizeof(((gort_sim_result *)NULL)->message)];
};

extern INTERNAL struct sim gort__sim;

/* What the clock reads as a run begins. */
#define SIM_EPOCH (1000 * SECOND)

/* Whether the caller is a goroutine of a run, or the loop between them. */
static inline bool gort__sim_is_here(void) {
    return gort__current_m() && load_relaxed(&gort__sim.running);
}

static inline uint32_t gort__sim_below(uint32_t limit) {
    return gort__random_below(&gort__sim.random, limit);
}

static inline bool gort__sim_one_in(uint32_t odds) {
    return gort__sim_below(odds) == 0;
}

static inline uint64_t gort__sim_wide_below(uint64_t *state, uint64_t limit) {
    uint64_t high = gort__random_below(state, UINT32_MAX);
    uint64_t bits = high << 32 | gort__random_below(state, UINT32_MAX);
    return limit ? (uint64_t)((unsigned __int128)bits * limit >> 64) : bits;
}

/* Any one of its arguments, evenly. */
#define SIM_ONE_OF(...)                                  \
    ({                                                   \
        static const uint32_t choices[] = {__VA_ARGS__}; \
        choices[gort__sim_below(COUNT_OF(choices))];     \
    })

static inline uint64_t gort__sim_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Ends the run at the next turn, unless it has failed already. */
PRINTF_LIKE(2) void gort__sim_fail(int verdict, const char *format, ...);

/* Says that `what` cannot be simulated, once for each. Returns -ENOTSUP. */
int gort__sim_refuse(const char *what);

/* Calls fn(arg) on a large stack of its own, for reading debug information. */
void gort__sim_on_spare_stack(gort_fn fn, void *arg);

/* realloc and free for the simulation's own records, without which it cannot go on. */
void *gort__sim_allocate(void *old, size_t size);
void gort__sim_free(void *memory);

#endif
