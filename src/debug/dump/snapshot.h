/* snapshot.h: what the goroutines were doing at one moment, with those that are alike grouped.
 *
 * It holds copies and addresses only, so it can be taken with the world stopped and printed after.
 * Its memory is mapped, and grows with the number of groups rather than of goroutines. */
#ifndef GORT_DEBUG_DUMP_SNAPSHOT_H
#define GORT_DEBUG_DUMP_SNAPSHOT_H

#include "debug/unwind/backtrace.h"
#include "debug/unwind/protection.h"
#include "sched/state/m.h"

enum { MEMBERS_KEPT = 10, NAME_KEPT = 100, LABELS_KEPT = 200 };

struct member {
    struct member *next;
    uint64_t id, parent_id;
    int64_t waited;
    bool name_is_cut, labels_are_cut;
    char name[NAME_KEPT + 1];     /* empty if it has none */
    char labels[LABELS_KEPT + 3]; /* as in labels.h, with room to end a pair that is cut */
};

enum group_flags {
    GROUP_LOCKED = 1,     /* to its thread */
    GROUP_THREAD = 2,     /* not a goroutine; its id is the kernel's */
    GROUP_FOCUS = 4,      /* the subject of the report, which comes first and alone */
    GROUP_UNREADABLE = 8, /* the unwinder gave up after the frames that there are */
    GROUP_ELSEWHERE = 16, /* it is running on a thread that did not stop */
    GROUP_SWITCHED = 32,  /* its innermost frame is a switch */
    GROUP_ASLEEP = 64,    /* its thread is asleep, and /proc does not say where */
};

/* What the members of a group share, apart from their frames. It has no padding. */
struct likeness {
    const char *status;
    uintptr_t function, spawn_pc;
    uint64_t lock_owner; /* the goroutine that holds the lock they want, if that is known */
    uint32_t flags;
    uint32_t frame_count;
    uint64_t elided;
    char keeper[KEEPER_SIZE]; /* what keeps them on their threads, or empty */
};

struct group {
    struct group *next, *next_in_bucket;
    uint64_t count, lowest_id;
    struct member *members; /* those that have waited longest, in that order */
    struct likeness likeness;
    uintptr_t pcs[];
};

/* g is NULL for a thread, or a goroutine that has not started. It must not block or allocate. */
typedef void (*snapshot_visit_fn)(const struct g *g, const struct likeness *likeness,
                                  const struct member *member, const uintptr_t *pcs);

struct snapshot {
    snapshot_visit_fn visit; /* if set after opening, each addition goes there and is not kept */
    struct group *groups;
    uint64_t omitted; /* for lack of memory */

    struct protection *protection;
    int64_t now;
    struct group **buckets;
    struct cached_trace *cached_traces; /* or NULL */
    struct chunk *chunks;
    struct backtrace trace;
};

/* The protection must last until the last addition. */
void gort__snapshot_open(struct snapshot *snapshot, struct protection *protection);
void gort__snapshot_close(struct snapshot *snapshot);

/* Additions are exact if the goroutine stays still meanwhile, and harmless if not. */

/* With `registers`, g is the report's focus and is found there. */
void gort__snapshot_add(struct snapshot *snapshot, const struct g *g,
                        const struct registers *registers);
/* Every goroutine but `except`, which may be NULL, and those that have not started. */
void gort__snapshot_add_all(struct snapshot *snapshot, const struct g *except);
/* `registers` may be NULL. */
void gort__snapshot_add_thread(struct snapshot *snapshot, int thread_id, const char *status,
                               enum group_flags flags, const struct registers *registers);
/* The calling goroutine or thread as the focus. Returns its G if it is a goroutine, or NULL. */
const struct g *gort__snapshot_add_caller(struct snapshot *snapshot,
                                          const struct registers *registers);

/* Drops as many of each group's innermost frames as `surplus` says, and merges the groups that are
 * then alike. */
void gort__snapshot_trim(struct snapshot *snapshot,
                         uint32_t (*surplus)(const struct group *group, void *arg), void *arg);
/* Orders the groups: the focus, goroutines by id, and then threads. */
void gort__snapshot_sort(struct snapshot *snapshot);

/* Go's words for why a parked goroutine waits. */
const char *gort__wait_reason_text(enum wait_reason reason);

#endif
