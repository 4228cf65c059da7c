/* waitgroup.c: one word holds the count, a flag that somebody waits, and a generation, which
 * advances when the count reaches zero with that flag set. A waiter waits for the generation to
 * change, so it is not misled if the group is used again before it has woken. */
#include "sync/waitgroup.h"

#include "base/race.h"
#include "sched/goroutine/spawn.h"
#include "sync/waitq.h"

enum { HAS_WAITERS = 1, GENERATION = 2, COUNT_SHIFT = 32 };

static _Atomic uint64_t *word_of(gort_waitgroup *wg) {
    return (_Atomic uint64_t *)wg->opaque;
}

static uint32_t generation_of(uint64_t word) {
    return (uint32_t)word / GENERATION;
}

static NOINLINE void wake_waiters(const void *word) {
    struct g *self = gort__enter();
    gort__waitq_wake_all(self, word);
    gort__leave(self);
}

ALWAYS_INLINE void add(gort_waitgroup *wg, int delta, const char *call) {
    _Atomic uint64_t *word = word_of(wg);
    if (delta < 0) {
        gort__race_release(wg);
    }
    uint64_t old = load_relaxed(word);
    bool wakes;
    for (unsigned round = 0;; gort__back_off(&round), old = load_relaxed(word)) {
        int64_t count = (int64_t)(old >> COUNT_SHIFT) + delta;
        if (unlikely(count < 0 || count > UINT32_MAX)) {
            gort_panic("%s: %s", call, count < 0 ? "negative count" : "the count overflows");
        }
        wakes = count == 0 && (old & HAS_WAITERS);
        uint32_t rest = wakes ? (uint32_t)old - HAS_WAITERS + GENERATION : (uint32_t)old;
        if (likely(atomic_compare_exchange_strong(word, &old,
                                                  (uint64_t)count << COUNT_SHIFT | rest))) {
            break;
        }
    }
    if (wakes) {
        wake_waiters(word);
    }
}

void gort_waitgroup_add(gort_waitgroup *wg, int delta) {
    add(wg, delta, "gort_waitgroup_add");
}

void gort_waitgroup_done(gort_waitgroup *wg) {
    add(wg, -1, "gort_waitgroup_done");
}

static bool is_over(uint64_t word, uint32_t generation) {
    return word >> COUNT_SHIFT == 0 || generation_of(word) != generation;
}

/* The flag is set under the bucket's lock, so whoever sees it also finds the waiter. */
static int wait_once(struct g *self, _Atomic uint64_t *word, uint32_t generation,
                     enum wait_reason reason, int64_t deadline) {
    struct waitq_bucket *bucket = gort__waitq_lock(word);
    uint64_t old = atomic_load(word);
    while (!is_over(old, generation)) {
        if ((old & HAS_WAITERS) || atomic_compare_exchange_weak(word, &old, old | HAS_WAITERS)) {
            gort__waitq_join(bucket, self, word, reason, 0, deadline);
            gort__waitq_unlock(bucket);
            return gort__waitq_park(self, deadline);
        }
    }
    gort__waitq_unlock(bucket);
    return 0;
}

int gort__waitgroup_wait(gort_waitgroup *wg, enum wait_reason reason, int64_t deadline) {
    _Atomic uint64_t *word = word_of(wg);
    uint32_t generation = generation_of(atomic_load(word));
    int result = deadline == NO_WAIT ? -EAGAIN : 0;
    struct g *self = gort__enter_until(deadline);
    bool over;
    while (!(over = is_over(atomic_load(word), generation)) && result == 0) {
        result = wait_once(self, word, generation, reason, deadline);
    }
    gort__leave(self);
    if (!over) {
        return result;
    }
    gort__race_acquire(wg);
    return 0;
}

void gort_waitgroup_wait(gort_waitgroup *wg) {
    gort__waitgroup_wait(wg, WAIT_WAITGROUP, NEVER);
}

int gort_waitgroup_wait_until(gort_waitgroup *wg, gort_time deadline) {
    return gort__waitgroup_wait(wg, WAIT_WAITGROUP, deadline.ns);
}

static void count_down(struct g *self, struct spawn_options *options) {
    (void)options;
    gort_waitgroup_done(self->origin.word.counter);
}

/* Unlike those of launch.c, such a goroutine needs no allocation. */
int gort_waitgroup_go(gort_waitgroup *wg, gort_fn fn, void *arg) {
    if (unlikely(!fn)) {
        return -EINVAL;
    }
    gort_waitgroup_add(wg, 1);
    static struct spawn_options counted = {.end = count_down};
    int error = gort__spawn_with_word(fn, arg, &counted, (union spawn_word){.counter = wg},
                                      __builtin_return_address(0));
    if (unlikely(error)) {
        gort_waitgroup_done(wg);
    }
    return error;
}
