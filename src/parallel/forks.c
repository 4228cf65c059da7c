/* forks.c: the deque's memory, and moving tasks from private to shared to taken. */
#include "parallel/forks.h"

#include <stdlib.h>
#include <string.h>

#include "base/race.h"
#include "sched/goroutine/enter.h"
#include "sched/policy/parallel.h"
#include "sched/proc/retake.h"
#include "sync/panic.h"

enum { FIRST_CAPACITY = 8, LARGEST_IDLE_CAPACITY = 1024 };

struct g *gort__forks_lock(struct forks *forks) {
    struct g *self = gort__enter();
    gort__lock(&forks->lock, RANK_WAITQ);
    return self;
}

void gort__forks_unlock(struct forks *forks, struct g *self) {
    gort__unlock(&forks->lock, RANK_WAITQ);
    gort__leave(self);
}

void gort__require_joined(const struct g *self, const char *complaint) {
    const struct forks *forks = gort__forks_of(self);
    if (forks && load_relaxed(&forks->tail) > 0) {
        gort__misuse(complaint);
    }
}

/* ---- Memory ---- */

struct forks *gort__forks_new(void) {
    struct forks *forks = malloc(sizeof *forks);
    if (forks) {
        *forks = (struct forks){.has_changed = true, .references = 1};
    }
    return forks;
}

void gort__forks_release(struct forks *forks) {
    gort__race_release(forks);
    /* Acquire and release: every use comes before the freeing. */
    if (atomic_fetch_sub_explicit(&forks->references, 1, memory_order_acq_rel) == 1) {
        gort__race_acquire(forks);
        free(forks->slots);
        free(forks);
    }
}

static bool resize(struct forks *forks, size_t capacity) {
    struct slot *slots = malloc(capacity * sizeof *slots);
    if (!slots) {
        return false;
    }
    struct slot *old = forks->slots;
    struct g *self = gort__forks_lock(forks);
    if (old) {
        memcpy(slots, old, load_relaxed(&forks->tail) * sizeof *slots);
    }
    forks->slots = slots;
    forks->capacity = capacity;
    gort__forks_unlock(forks, self);
    free(old);
    return true;
}

bool gort__forks_make_room(struct forks *forks) {
    size_t capacity = forks->capacity;
    return load_relaxed(&forks->tail) < capacity ||
           resize(forks, capacity > 0 ? 2 * capacity : FIRST_CAPACITY);
}

void gort__forks_shrink(struct forks *forks) {
    if (forks->capacity > LARGEST_IDLE_CAPACITY && load_relaxed(&forks->tail) == 0) {
        resize(forks, FIRST_CAPACITY);
    }
}

/* ---- Sharing ---- */

static bool has_enough_shared(const struct forks *forks) {
    return gort__forks_shared(forks) >= SHARED_TASKS;
}

void gort__forks_share_locked(struct forks *forks, bool all) {
    GORT_ASSERT(gort__lock_held(&forks->lock, RANK_WAITQ));
    /* ThreadSanitizer has to be told of each fork. */
    all = all || gort__retakes_need_fences() || __tsan_release;
    size_t tail = load_relaxed(&forks->tail);
    size_t split = load_relaxed(&forks->split);
    store_relaxed(&forks->split,
                  all ? tail
                      : split + gort__tasks_to_share(gort__forks_shared(forks), tail - split));
    forks->may_have_private = !all && has_enough_shared(forks);
    store_relaxed(&forks->limit,
                  forks->may_have_private && !forks->has_changed ? forks->capacity : 0);
}

/* The tail is below the head while the forker is on its way to wait for a task that was taken. */
static void share_by_force(struct forks *forks) {
    store_relaxed(&forks->limit, 0);
    store_relaxed(&forks->split, SIZE_MAX);
    gort__barrier();
    size_t tail = load_acquire(&forks->tail);
    size_t head = load_relaxed(&forks->head);
    size_t hidden = tail > head ? tail - head : 0;
    size_t shared = gort__tasks_to_share(0, hidden);
    store_relaxed(&forks->split, head + shared);
    forks->may_have_private = shared < hidden;
}

bool gort__forks_take_locked(struct forks *forks, size_t *place) {
    GORT_ASSERT(gort__lock_held(&forks->lock, RANK_WAITQ));
    if (gort__forks_shared(forks) == 0 && forks->may_have_private) {
        share_by_force(forks);
    }
    if (gort__forks_shared(forks) == 0) {
        return false;
    }
    *place = load_relaxed(&forks->head);
    store_relaxed(&forks->head, *place + 1);
    store_relaxed(&forks->slots[*place].outcome.is_known, false);
    if (!has_enough_shared(forks)) {
        store_relaxed(&forks->limit, 0); /* so that the next fork shares more */
    }
    return true;
}
