/* team.h: the workers of one loop or pipeline.
 *
 * The caller is the first. Each forks the next ones as tasks before it starts work, and withdraws
 * those that have not started when it stops. So a team grows only as far as there are Ps with time
 * for it, and its workers have the caller's environment and pass their panics on to it.
 *
 * All of this is called outside the runtime. */
#ifndef GORT_PARALLEL_TEAM_H
#define GORT_PARALLEL_TEAM_H

#include "sched/state/g.h"

/* The head of a worker's record, which starts zeroed and lasts until the team is freed. */
struct worker {
    struct worker *older;
    struct g *g;
};

struct team {
    /* The user sets these, and zeroes the rest. */
    void (*work)(struct team *team,
                 struct worker *self); /* returns when nothing is left to begin */
    size_t record_size;
    size_t most;      /* workers */
    size_t procs;     /* gort_maxprocs() */
    gort_ctx *ctx;    /* cancelled by a failure; may be NULL */
    const void *site; /* the return address of the user's call */

    _Atomic int failure;
    _Atomic(struct worker *) workers; /* the newest first */
    _Atomic size_t size;
    _Atomic bool is_closed; /* to new workers */
    gort_waitgroup open;    /* until then */
};

/* Works with the caller's own record, and returns the first failure, or 0, once all have stopped.
 * A panic, too, leaves only then. */
int gort__team_run(struct team *team, struct worker *own);
/* Frees the other records. */
void gort__team_free(struct team *team);

/* Does nothing if `result` is 0, or the team has already failed. */
void gort__team_note(struct team *team, int result);
/* Before each piece of work: whether to begin it. The end of the context is a failure. */
bool gort__team_goes_on(struct team *team);

/* Memory that shares no cache line, or NULL. Free it with free(). */
void *gort__alloc_lines(size_t size);

#endif
