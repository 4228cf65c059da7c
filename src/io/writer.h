/* writer.h: the record behind a gort_writer.
 *
 * Callers only add to its blocks. They are written by the sender, a goroutine that is started as an
 * late spawn and ends when it has caught up. So an idle writer has neither, and no caller's
 * deadline or context can cut short the output of another.
 *
 * Invariant: while there are blocks, the late spawn is posted, or else they are due and a sender is
 * at work. */
#ifndef GORT_IO_WRITER_H
#define GORT_IO_WRITER_H

#include "sched/state/late_spawn.h"

struct gort_writer {
    /* Under the lock. The exit reads the atomic ones without it. Most writes use only this line. */
    OWN_CACHE_LINE struct lock lock;
    _Atomic int error;
    size_t room;              /* the limit, less what is in blocks or promised to calls under way */
    _Atomic uint64_t taken;   /* bytes so far */
    uint64_t hurry_at;        /* what `taken` will be when the last block is worth sending */
    char *next, *end;         /* the vacant part of the last block, whose `size` lags behind */
    struct list room_waiters; /* each one's word is its size */

    struct list blocks; /* that the sender has not begun */
    bool is_posted;     /* the late spawn has yet to look at this record */
    bool is_due;        /* the blocks are not to wait for more output */
    bool has_sender;
    _Atomic bool was_reported; /* some call has returned the error */
    size_t last_size;          /* of the latest block that was sent */
    uint64_t finished;         /* the bytes of the blocks that have been written to their ends */
    struct list flush_waiters; /* each one's word is what `finished` must reach */
    struct g *closer;          /* waits until there is no late spawn and no sender */
    struct late_spawn late_spawn;

    _Atomic uint64_t sent; /* the sender's: `finished`, and what has gone of its present block */

    /* These never change. */
    gort_write_fn write;
    void *sink;
    size_t limit;
    gort_ctx *ctx; /* the sender's; closing ends it */

    struct registry_entry { /* under the lock of its registry (writers.c) */
        struct link link;
        struct registry *registry;
        uint64_t owed; /* what the exit waits for `sent` to reach */
        uint64_t seen; /* `sent` at its last look */
        int64_t seen_since;
        bool is_given_up;
    } entry;
};

/* writers.c, outside the runtime: the exit waits for the writers between these two calls. */
void gort__writer_enrol(gort_writer *w);
void gort__writer_strike_off(gort_writer *w);

#endif
