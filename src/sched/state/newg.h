/* newg.h: a goroutine that has not started. It is copied from queue to queue by value, and becomes
 * a G, with a stack, only when it first runs. */
#ifndef GORT_SCHED_STATE_NEWG_H
#define GORT_SCHED_STATE_NEWG_H

#include <gort.h>

struct g;

/* What a plain gort_go does without. The layer above allocates it, as the head of a record, or
 * shares one among many goroutines. */
struct spawn_options {
    /* Both run on the goroutine, outside the runtime. `end` comes after its function has returned
     * or gort_exit has run its deferred calls, and may free the record. Either may be NULL. */
    void (*begin)(struct g *g, struct spawn_options *options);
    void (*end)(struct g *g, struct spawn_options *options);
    const char *name;        /* or NULL */
    struct stack_pool *pool; /* NULL for the default */
    size_t arg_size;         /* the bytes at the newg's `arg` that belong to the goroutine */
    bool private_stack;
    uint8_t priority_flags; /* GORT_BACKGROUND, GORT_URGENT, or 0 for its parent's priority */
};

/* What goroutines that share their options need for themselves. */
union spawn_word {
    gort_waitgroup *counter;
    gort_group_fn member;
};

struct newg {
    int64_t ready_at; /* when it was spawned; in a G, when it was last woken if it has been */
    gort_fn fn;
    void *arg;
    struct spawn_options *options; /* or NULL */
    const void *spawn_pc;          /* the return address of the call that spawned it */
    uint64_t id, parent_id;
    union spawn_word word;
};

typedef void (*newg_visitor)(const struct newg *newg, void *arg);

#endif
