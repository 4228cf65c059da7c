/* keys.h: goroutine-local storage, and tidying up after a plain thread that ends. */
#ifndef GORT_SYNC_KEYS_H
#define GORT_SYNC_KEYS_H

#include "sched/state/service.h"

/* What g->locals points to. */
struct locals {
    char *labels;        /* see labels.h; from malloc */
    struct forks *forks; /* see parallel/forks.h */
    size_t count;
    struct local {
        void *value;
        uint64_t generation; /* of the key, when it was set */
    } values[];
};

/* Outside the runtime: gives the caller that record. Returns 0 or -ENOMEM. */
int gort__locals_ensure(struct g *self);

/* Outside the runtime, on a plain thread: sees to it that the guest's values are destroyed and its
 * context left when the thread ends, as a goroutine's would be. Returns 0 or -ENOMEM. */
int gort__guest_enrol(struct g *self);

/* Forgets the values of plain threads when the runtime stops. */
extern INTERNAL const struct service gort__keys_service;

#endif
