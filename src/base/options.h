/* options.h: the settings that come from the environment. docs/settings.md describes them.
 * Owner: the thread that starts the runtime writes them, before any other can read them. The
 * one that starts its first threads may then move preempt_signal out of another gort's way. */
#ifndef GORT_BASE_OPTIONS_H
#define GORT_BASE_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The limits that the settings share with gort_set_maxprocs and gort_attr. */
#define OPTIONS_MAX_PROCS 1024
#define OPTIONS_MIN_STACK ((size_t)16 << 10)
#define OPTIONS_MAX_STACK ((size_t)1 << 30)

struct options {
    int maxprocs;                 /* GORT_MAXPROCS */
    bool maxprocs_is_default;     /* it was not set */
    size_t stack_size;            /* GORT_STACK_SIZE, or 0; not rounded to pages */
    int preempt_signal;           /* GORT_PREEMPT_SIGNAL */
    const char *trace_path;       /* GORT_TRACE, or NULL; a copy, which outlives any setenv */
    int64_t flight_window;        /* GORT_FLIGHT, or 0 */
    const char *flight_path;      /* the same, or NULL */
    const char *profile_paths[5]; /* GORT_PROFILE, by kind */

    /* The keys of GORT_DEBUG. */
    bool async_preempt_off; /* asyncpreemptoff */
    int64_t slice_ns;       /* slice */
    bool guard_markers;     /* guardmarkers */
    int schedtrace_ms;      /* schedtrace; 0 is off */
    bool sched_detail;      /* scheddetail */
    bool lock_cycles;       /* lockcycles */
    bool shuffle;           /* shuffle was given */
    uint64_t shuffle_seed;
};

extern struct options gort__options;

/* Sets every field afresh. A malformed setting gets one warning and keeps its default. */
void gort__options_load(void);

#endif
