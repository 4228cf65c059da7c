/* tally.h: a profile's totals, one pair for each distinct stack and set of labels.
 *
 * Adding takes no lock and never waits, so it may be done in a signal handler. The adder must not
 * be preempted meanwhile. Entries are only ever pushed on to their buckets. Two adders that race
 * may each make the same entry, which does no harm, since pprof adds them up. */
#ifndef GORT_DEBUG_PROFILE_TALLY_H
#define GORT_DEBUG_PROFILE_TALLY_H

#include "arch/unwind.h"
#include "sched/state/g.h"

enum { PROFILE_DEPTH = 128 }; /* frames kept, from the innermost */

/* What tells samples apart, beside their frames and texts. It has no padding. */
struct circumstances {
    uintptr_t function; /* the goroutine's own, or 0 */
    uintptr_t spawn_pc; /* or 0 */
    const char *state;  /* a constant, or NULL */
    int64_t waited;     /* or 0 */
    uint32_t depth;
    uint16_t name_size, labels_size; /* without their last terminators */
};

struct sample {
    struct circumstances circumstances;
    const uintptr_t *pcs;
    const char *name, *labels;
};

struct tally_entry {
    struct tally_entry *next;
    _Atomic int64_t count, time;
    struct sample sample; /* which points into the rest of the entry */
    uintptr_t storage[];
};

/* Closed when zeroed. It must outlive every adder, so each is static. */
struct tally {
    _Atomic(struct table *) open_table;
    _Atomic int adder_count;
    struct table *table;
};

/* Returns 0 or -ENOMEM. */
int gort__tally_open(struct tally *tally);
/* Waits for the adders. Later additions do nothing. */
void gort__tally_close(struct tally *tally);
/* Once it is closed. */
void gort__tally_each(const struct tally *tally,
                      void (*visit)(const struct tally_entry *entry, void *arg), void *arg);
void gort__tally_free(struct tally *tally);

void gort__tally_add(struct tally *tally, const struct sample *sample, int64_t count, int64_t time);
/* The same for the stack of the calling thread at `registers`, which it alters. g is what that
 * thread is running. */
void gort__tally_add_stack(struct tally *tally, const struct g *g, struct registers *registers,
                           const char *state, int64_t count, int64_t time);

/* Gives a sample a name and labels. Either may be NULL. */
void gort__sample_label(struct sample *sample, const char *name, const char *labels);

#endif
