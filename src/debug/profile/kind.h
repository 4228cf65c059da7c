/* kind.h: what each kind of profile provides. profile.c lets one caller at a time at each. */
#ifndef GORT_DEBUG_PROFILE_KIND_H
#define GORT_DEBUG_PROFILE_KIND_H

#include "debug/profile/tally.h"

struct profile_kind {
    const char *name;
    const char *count_title, *time_title; /* pprof's names for the two values of a sample */
    bool shows_count;                     /* by default, rather than the time */
    bool shows_runtime;                   /* its frames beneath the program's call */
    int64_t period;                       /* in nanoseconds, if it samples by time */
    struct tally *tally;

    /* All three run outside the runtime, the first two with the tally open. Any may be NULL. */
    int (*start)(void);
    int (*stop)(void);
    void (*forget)(void); /* when the runtime stops */
};

extern INTERNAL const struct profile_kind gort__cpu_profile, gort__block_profile,
    gort__mutex_profile, gort__goroutine_profile;

#endif
