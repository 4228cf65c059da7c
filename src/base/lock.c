/* lock.c: sleeping for a lock that is released by a plain store.
 *
 * A flag in the lock would make every unlock a locked instruction. So sleepers are noted elsewhere,
 * in one bit for each bucket of addresses, and they sleep on their bucket's count of wake-ups.
 *
 *     sleeping                        unlocking
 *     read the count                  held = 0
 *     set the bit                     if the bit is set, clear it,
 *     if still held, sleep unless     add to the count,
 *     the count has changed           and wake the whole bucket
 *
 * Clearing the bit spares later unlocks the system call. The right-hand side has no fence, so an
 * unlock may read the bit before its own store can be seen, and both sides then miss each other.
 * That store is only nanoseconds late, so the sleeper pauses before it looks. For the rest it has a
 * timeout, which is cheaper than a barrier in every thread. */
#include "base/lock.h"

#include "arch/arch.h"
#include "os/clock.h"
#include "os/wait.h"

/* The spinning rounds add up to about 250 pauses, or 10 us. Yielding does not help a holder of
 * lower priority, so in the end we sleep. */
enum { SPIN_ROUNDS = 6, YIELD_ROUNDS = 50 };
enum { BUCKET_BITS = 6 };

/* Naps grow slowly, so that each is a small part of the wait so far. */
#define FIRST_NAP (20 * MICROSECOND)
#define LONGEST_NAP (500 * MICROSECOND)

/* A wake-up can be missed only just after the bit is set, so each further timeout is doubled. */
#define FIRST_TIMEOUT MILLISECOND
#define LONGEST_TIMEOUT (100 * MILLISECOND)

struct lock_sleepers gort__lock_sleepers;
static _Atomic uint32_t wake_counts[1 << BUCKET_BITS];

void gort__back_off(unsigned *round) {
    if (*round < SPIN_ROUNDS) {
        for (unsigned i = 4U << *round; i > 0; i--) {
            gort__arch_pause();
        }
    } else if (*round < SPIN_ROUNDS + YIELD_ROUNDS) {
        gort__os_yield();
    } else {
        int64_t naps = *round - SPIN_ROUNDS - YIELD_ROUNDS;
        gort__os_nap(gort__earlier(FIRST_NAP + naps * FIRST_NAP / 8, LONGEST_NAP));
    }
    ++*round;
}

static unsigned bucket_of(uintptr_t lock) {
    return (unsigned)(lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS));
}

void gort__lock_wake(uintptr_t lock) {
    unsigned bucket = bucket_of(lock);
    uint64_t bit = UINT64_C(1) << bucket;
    if ((load_relaxed(&gort__lock_sleepers.buckets) & bit) &&
        (atomic_fetch_and(&gort__lock_sleepers.buckets, ~bit) & bit)) {
        atomic_fetch_add(&wake_counts[bucket], 1);
        gort__os_futex_wake_all(&wake_counts[bucket]);
    }
}

/* The bit never stays set for good: the caller takes the lock in the end, and then unlocks it. */
static void sleep_while_held(const struct lock *lock) {
    unsigned bucket = bucket_of((uintptr_t)lock);
    uint32_t count = atomic_load(&wake_counts[bucket]);
    atomic_fetch_or(&gort__lock_sleepers.buckets, UINT64_C(1) << bucket);
    gort__back_off(&(unsigned){2});
    for (int64_t timeout = FIRST_TIMEOUT;
         atomic_load(&lock->held) &&
         !gort__os_futex_wait(&wake_counts[bucket], count, gort__os_now() + timeout);) {
        timeout = gort__earlier(2 * timeout, LONGEST_TIMEOUT);
    }
}

void gort__lock_contended(struct lock *lock, bool may_sleep) {
    unsigned round = 0;
    do {
        if (round < SPIN_ROUNDS || !may_sleep) {
            gort__back_off(&round);
        } else {
            sleep_while_held(lock);
            round = 0;
        }
    } while (load_relaxed(&lock->held) ||
             atomic_exchange_explicit(&lock->held, 1, memory_order_acquire));
}

static THREAD_LOCAL uint32_t held_count[GORT_CHECKS ? RANK_LEAF + 1 : 1];

/* None of these is inlined, so that the thread-local's address outlives no switch. */
NOINLINE void gort__rank_acquire(enum lock_rank rank) {
    bool nests = rank == RANK_TIMERS || rank == RANK_CTX || rank == RANK_CHAN || rank == RANK_LANES;
    for (size_t later = (size_t)rank + nests; later < COUNT_OF(held_count); later++) {
        GORT_CHECK(held_count[later] == 0, "locks taken against their ranks");
    }
    held_count[rank % COUNT_OF(held_count)]++;
}

NOINLINE void gort__rank_release(enum lock_rank rank) {
    GORT_CHECK(held_count[rank % COUNT_OF(held_count)]-- > 0, "released a lock that is not held");
}

NOINLINE bool gort__lock_held(const struct lock *lock, enum lock_rank rank) {
    return load_relaxed(&lock->held) && held_count[rank % COUNT_OF(held_count)] > 0;
}

NOINLINE bool gort__no_lock_held(void) {
    uint32_t total = 0;
    for (size_t rank = 0; rank < COUNT_OF(held_count); rank++) {
        total += held_count[rank];
    }
    return total == 0;
}
