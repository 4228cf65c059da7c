/* forks.h: the deque of a G's tasks that have not been joined.
 *
 *     0            head           split            tail
 *     | taken      | shared       | private        |
 *
 * The forker adds and removes at the tail. Helpers (helper.h) take from the head, under the lock,
 * and the forker takes that lock too to remove a shared task. To add or remove a private one it
 * uses no locked instruction. A helper that finds none shared pays for both:
 *
 *     adding               removing             a helper, under the lock
 *     tail += 1            tail -= 1            limit = 0; split = SIZE_MAX
 *     compiler barrier     compiler barrier     barrier in every thread (membarrier)
 *     read limit           read split           read tail, and put split no higher than that
 *
 * Either the forker sees the helper and comes to the lock, or the helper sees the new tail. That is
 * rare, since the oldest few are kept shared. tests/models/forks.pml is a model of it.
 *
 * The deque is on the heap, and a helper never reads a gort_task. So a forker's mistake is reported
 * as one, and cannot corrupt the deque.
 *
 * Invariant: unless may_have_private is set, limit is 0 and no task is private. */
#ifndef GORT_PARALLEL_FORKS_H
#define GORT_PARALLEL_FORKS_H

#include "base/lock.h"
#include "parallel/fork_env.h"
#include "sync/keys.h"
#include "sync/panic.h"

/* In the frame of a helper whose task has panicked. */
struct task_panic {
    char message[PANIC_MESSAGE_SIZE];
    gort_waitgroup unread;
};

/* How a task that was taken has ended. */
struct outcome {
    _Atomic bool is_known;
    uint8_t way_out; /* enum way_out */
    struct task_panic *panic;
};

struct call {
    gort_fn fn;
    void *arg;
    const struct fork_env *env;
};

struct slot {
    struct call call;
    const gort_task *task;
    const gort_defer *defers; /* these two are the forker's at the fork, and are only compared */
    const struct unwinding *unwinding;
    struct outcome outcome; /* set up by whoever takes it */
};

struct forks {
    /* The forker writes these, the last two under the lock. */
    _Atomic size_t tail;
    struct fork_env *env;  /* the newest */
    bool has_changed;      /* so that may not be the forker's own */
    uintptr_t floor, span; /* the stack pointers that are known to leave a task enough room */
    struct slot *slots;
    size_t capacity;

    /* Written under the lock. A helper that lingers reads the atomic ones as hints. */
    _Atomic size_t limit; /* the forker may add a private task if tail is below it */
    _Atomic size_t split;
    struct lock lock;
    _Atomic size_t head;
    _Atomic size_t offers; /* forks that have taken the lock */
    int64_t emptied_at;    /* when a helper last found no task; 0 once one has taken another */
    bool is_brisk;         /* that gap was short */
    bool may_have_private;
    bool has_helper;       /* that has not started, or lingers */
    enum priority urgency; /* that the next helper is to start with */
    const void *site;      /* the return address of the last of those forks */
    struct g *joiner;      /* parked until the newest task ends */

    _Atomic size_t references; /* the forker's, and each helper's */
};

/* NULL until it first forks. */
ALWAYS_INLINE struct forks *gort__forks_of(const struct g *self) {
    return likely(self->locals) ? self->locals->forks : NULL;
}

/* ---- Outside the runtime ---- */

/* Ends the process with this complaint if the caller has a task to join. */
void gort__require_joined(const struct g *self, const char *complaint);

struct forks *gort__forks_new(void);
void gort__forks_release(struct forks *forks);
/* For the forker. Both may leave it as it is, if memory is short; the first then returns false. */
bool gort__forks_make_room(struct forks *forks);
void gort__forks_shrink(struct forks *forks);

/* These enter and leave the runtime. */
struct g *gort__forks_lock(struct forks *forks);
void gort__forks_unlock(struct forks *forks, struct g *self);

/* ---- Under the lock ---- */

/* For the forker, after any change: shares what the policy says, or all. */
void gort__forks_share_locked(struct forks *forks, bool all);
/* For a helper: takes the oldest task, and gives its place. Returns false if there is none. */
bool gort__forks_take_locked(struct forks *forks, size_t *place);

static inline size_t gort__forks_shared(const struct forks *forks) {
    return load_relaxed(&forks->split) - load_relaxed(&forks->head);
}

static inline bool gort__forks_may_have_any_locked(const struct forks *forks) {
    GORT_ASSERT(gort__lock_held(&forks->lock, RANK_WAITQ));
    return gort__forks_shared(forks) > 0 || forks->may_have_private;
}

/* ---- The forker's side without the lock. After false it must go on under the lock. ---- */

/* The slot at `tail` has been filled. */
ALWAYS_INLINE bool gort__forks_add(struct forks *forks, size_t tail) {
    /* Release: hands the slot to the load of tail in share_by_force(). */
    store_release(&forks->tail, tail + 1);
    atomic_signal_fence(memory_order_seq_cst);
    return likely(load_relaxed(&forks->limit) != 0);
}

ALWAYS_INLINE bool gort__forks_remove(struct forks *forks, size_t newest) {
    store_release(&forks->tail, newest);
    atomic_signal_fence(memory_order_seq_cst);
    return likely(newest >= load_relaxed(&forks->split));
}

#endif
