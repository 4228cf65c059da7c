/* contention.c: the mutex profile, which charges waits for a lock to the stack that unlocks it.
 *
 * An unlock that wakes a waiter pays for what all the waiters have waited since the last such
 * unlock. Charging it only with the wait of the one that it wakes would blame the quick holders
 * that follow a slow one.
 *
 * Owner: each account is under the lock of the waitq bucket with its number. If two contended locks
 * share a bucket they take the account from each other, and lose what it held. */
#include "debug/profile/kind.h"
#include "debug/profile/waits.h"
#include "os/memory.h"
#include "sync/waitq.h"

struct account {
    const void *address;
    int64_t waiter_count;
    int64_t owed, until; /* the sum of their waits, and when that was brought up to date */
};

static struct waits waits;
static struct account *accounts; /* kept until the runtime stops, as a waker may be using one */

static int64_t count_waiters(const struct g *first) {
    int64_t count = 0;
    if (first) {
        const struct link *link = &first->waiter.link;
        do {
            count++;
        } while ((link = link->next) != &first->waiter.link);
    }
    return count;
}

static void note_change(size_t bucket, const void *address, const struct g *first,
                        enum wait_reason reason, int change) {
    if (reason != WAIT_MUTEX && reason != WAIT_RWMUTEX_LOCK && reason != WAIT_RWMUTEX_RLOCK) {
        return;
    }
    struct account *account = &accounts[bucket];
    int64_t now = gort__os_now();
    int64_t started = load_relaxed(&waits.started);
    bool is_new = account->until < started;
    if (is_new || !first || account->address != address) {
        *account = (struct account){address, count_waiters(first), 0, is_new ? started : now};
    }
    account->owed += account->waiter_count * (now - account->until);
    account->until = now;
    account->waiter_count += change;
    if (change < 0) {
        gort__waits_add(&waits, gort__self(), reason, account->owed, now);
        account->owed = 0;
    }
}

static int start(void) {
    accounts = accounts ? accounts : gort__os_map(WAITQ_BUCKET_COUNT * sizeof *accounts);
    if (!accounts) {
        return -ENOMEM;
    }
    gort__waits_start(&waits);
    store_release(&gort__waitq_observer, note_change);
    atomic_fetch_or(&gort__observers, OBSERVER_WAITQS);
    return 0;
}

static int stop(void) {
    atomic_fetch_and(&gort__observers, ~(unsigned)OBSERVER_WAITQS);
    return 0;
}

static void forget(void) {
    if (accounts) {
        gort__os_unmap(accounts, WAITQ_BUCKET_COUNT * sizeof *accounts);
        accounts = NULL;
    }
}

const struct profile_kind gort__mutex_profile = {
    .name = "mutex",
    .count_title = "contentions",
    .time_title = "delay",
    .tally = &waits.tally,
    .start = start,
    .stop = stop,
    .forget = forget,
};
