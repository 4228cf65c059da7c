/* lock.c: sleeping for a lock that is released by a plain store.
 *
 * A flag in the lock would make every unlock a locked instruction. So sleepers are counted
 * elsewhere, in a slot that the lock's address picks, and they sleep on that slot.
 *
 *     sleeping                        unlocking
 *     set ARMED                       held = 0
 *     if still held, sleep unless     if ARMED is set, clear it
 *     the slot has changed            and wake one sleeper
 *
 * Later unlocks wake nobody until that one has set ARMED again, which it does as it goes back to
 * sleep, or on taking the lock if others are still counted. So however many sleep, one competes.
 *
 * The right-hand side has no fence, so an unlock may read the slot before its own store can be
 * seen, and both sides then miss each other. That store is only nanoseconds late, so the sleeper
 * pauses before it looks. For the rest it has a timeout, which is cheaper than a barrier in every
 * thread. */
#include "base/lock.h"

#include "arch/arch.h"
#include "os/clock.h"
#include "os/wait.h"

/* The spinning rounds add up to about 250 pauses, or 10 us. Yielding does not help a holder of
 * lower priority, so in the end we sleep. */
enum { SPIN_ROUNDS = 6, YIELD_ROUNDS = 50 };

/* A slot has LOCK_ARMED, a count, and a tag that says which lock's sleepers it counts. Waiters for
 * a lock with another tag only back off meanwhile. Two locks that share the tag as well may take
 * each other's wake-ups, which the timeout makes good. */
#define SLEEPER UINT32_C(2)
#define SLEEPERS UINT32_C(0xfffe)
#define TAG UINT32_C(0xffff0000)

/* Naps grow slowly, so that each is a small part of the wait so far. */
#define FIRST_NAP (20 * MICROSECOND)
#define LONGEST_NAP (500 * MICROSECOND)

/* A wake-up can be missed only just after ARMED is set, so each further timeout is doubled. */
#define FIRST_TIMEOUT MILLISECOND
#define LONGEST_TIMEOUT (100 * MILLISECOND)

struct lock_sleepers gort__lock_sleepers;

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

static uint32_t tag_of(uintptr_t lock) {
    return (uint32_t)(gort__lock_hash(lock) >> 16) & TAG;
}

void gort__lock_wake(uintptr_t lock) {
    _Atomic uint32_t *slot = gort__lock_slot(lock);
    uint32_t seen = load_relaxed(slot);
    while ((seen & (TAG | LOCK_ARMED)) == (tag_of(lock) | LOCK_ARMED)) {
        if (atomic_compare_exchange_weak(slot, &seen, seen & ~LOCK_ARMED)) {
            gort__os_futex_wake_one(slot);
            return;
        }
    }
}

/* Fails if the slot is another lock's, or is full. */
static bool join_sleepers(_Atomic uint32_t *slot, uint32_t tag) {
    uint32_t seen = load_relaxed(slot);
    while (seen == 0 || ((seen & TAG) == tag && (seen & SLEEPERS) != SLEEPERS)) {
        if (atomic_compare_exchange_weak(slot, &seen, (seen | tag) + SLEEPER)) {
            return true;
        }
    }
    return false;
}

/* With the lock held, so that its unlock wakes the next. */
static void leave_sleepers(_Atomic uint32_t *slot) {
    uint32_t seen = load_relaxed(slot);
    while (!atomic_compare_exchange_weak(
        slot, &seen, (seen & SLEEPERS) == SLEEPER ? 0 : (seen - SLEEPER) | LOCK_ARMED)) {
    }
}

static void sleep_while_held(const struct lock *lock, _Atomic uint32_t *slot) {
    uint32_t armed = atomic_fetch_or(slot, LOCK_ARMED) | LOCK_ARMED;
    gort__back_off(&(unsigned){2});
    for (int64_t timeout = FIRST_TIMEOUT;
         atomic_load(&lock->held) && !gort__os_futex_wait(slot, armed, gort__os_now() + timeout);) {
        timeout = gort__earlier(2 * timeout, LONGEST_TIMEOUT);
    }
}

void gort__lock_contended(struct lock *lock, bool may_sleep) {
    _Atomic uint32_t *slot = gort__lock_slot((uintptr_t)lock);
    bool is_counted = false;
    unsigned round = 0;
    do {
        bool is_sleepy = may_sleep && round >= SPIN_ROUNDS;
        if (is_sleepy && (is_counted || join_sleepers(slot, tag_of((uintptr_t)lock)))) {
            is_counted = true;
            sleep_while_held(lock, slot);
            round = 0;
        } else {
            gort__back_off(&round);
        }
    } while (load_relaxed(&lock->held) ||
             atomic_exchange_explicit(&lock->held, 1, memory_order_acquire));
    if (is_counted) {
        leave_sleepers(slot);
    }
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
