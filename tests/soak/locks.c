/* locks.c: the locks, conditions, semaphores and once. What a lock guards is not atomic. */
#include "soak.h"

enum { ACCOUNTS = 3, OPENING_BALANCE = 1000 };

/* A transfer holds the ledger for reading, and an audit for writing. */
struct bank {
    gort_once opened;
    gort_rwmutex ledger;
    struct account {
        gort_mutex lock;
        int balance;
    } accounts[ACCOUNTS];
};

static void open_accounts(void *arg) {
    struct bank *bank = arg;
    for (int i = 0; i < ACCOUNTS; i++) {
        bank->accounts[i].balance += OPENING_BALANCE;
        gort_yield();
    }
}

/* Waiters that give up mix with those that never do. */
static void take_mutex(gort_mutex *mutex, struct test_random *random) {
    while (one_in(random, 3)) {
        int result = gort_mutex_lock_until(mutex, gort_after(a_moment(random) / 8));
        if (result == 0) {
            return;
        }
        CHECK_EQ(result, -ETIMEDOUT);
    }
    if (one_in(random, 2) || !gort_mutex_trylock(mutex)) {
        gort_mutex_lock(mutex);
    }
}

static void add_slowly(struct account *account, int amount, struct test_random *random) {
    take_mutex(&account->lock, random);
    GORT_DEFER_UNLOCK(&account->lock);
    int balance = account->balance;
    maybe_pause(random);
    account->balance = balance + amount;
}

static void transfer(struct bank *bank, struct test_random *random) {
    int amount = between(random, 1, 100);
    if (one_in(random, 2) || !gort_rwmutex_tryrlock(&bank->ledger)) {
        gort_rwmutex_rlock(&bank->ledger);
    }
    GORT_DEFER_RUNLOCK(&bank->ledger);
    add_slowly(&bank->accounts[test_random_below(random, ACCOUNTS)], -amount, random);
    add_slowly(&bank->accounts[test_random_below(random, ACCOUNTS)], amount, random);
}

static void audit(struct bank *bank, struct test_random *random) {
    if (one_in(random, 2) || !gort_rwmutex_trylock(&bank->ledger)) {
        gort_rwmutex_lock(&bank->ledger);
    }
    GORT_DEFER_UNLOCK(&bank->ledger);
    int total = 0;
    for (int i = 0; i < ACCOUNTS; i++) {
        total += bank->accounts[i].balance;
        maybe_pause(random);
    }
    CHECK_EQ(total, ACCOUNTS * OPENING_BALANCE);
}

static void do_business(void *shared, struct test_random *random) {
    struct bank *bank = shared;
    gort_once_do(&bank->opened, open_accounts, bank);
    for (int i = between(random, 1, 40); i > 0; i--) {
        (one_in(random, 8) ? audit : transfer)(bank, random);
    }
}

void move_money(struct test_random *random) {
    struct bank bank = {0};
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 12), random, do_business, &bank);
    do_business(&bank, random);
    gort_waitgroup_wait(&wg);
    audit(&bank, random);
}

/* ---- Conditions ---- */

enum { TOKENS_EACH = 10 };

struct shelf {
    gort_mutex lock;
    gort_cond filled, emptied;
    int tokens;
};

static void take_tokens(void *shared, struct test_random *random) {
    struct shelf *shelf = shared;
    for (int i = 0; i < TOKENS_EACH; i++) {
        gort_mutex_lock(&shelf->lock);
        while (shelf->tokens == 0) {
            gort_time deadline = one_in(random, 4) ? gort_after(a_moment(random)) : GORT_FOREVER;
            int result = gort_cond_wait(&shelf->filled, &shelf->lock, deadline);
            CHECK(result == 0 || result == -ETIMEDOUT);
        }
        shelf->tokens--;
        gort_mutex_unlock(&shelf->lock);
        gort_cond_broadcast(&shelf->emptied);
    }
}

void wait_on_conditions(struct test_random *random) {
    struct shelf shelf = {0};
    gort_waitgroup wg = {{0}};
    int takers = between(random, 1, 8);
    start_members(&wg, takers, random, take_tokens, &shelf);
    for (int i = 0; i < takers * TOKENS_EACH; i++) {
        gort_mutex_lock(&shelf.lock);
        while (shelf.tokens >= 2) {
            CHECK_EQ(gort_cond_wait(&shelf.emptied, &shelf.lock, GORT_FOREVER), 0);
        }
        shelf.tokens++;
        gort_mutex_unlock(&shelf.lock);
        gort_cond_signal(&shelf.filled);
        maybe_pause(random);
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(shelf.tokens, 0);
}

/* ---- Semaphores ---- */

struct pool {
    gort_sema *sema;
    int units;
    atomic_int taken;
};

/* Some compute while they hold units, so that an acquisition with a deadline comes to yield. */
static void borrow_units(void *shared, struct test_random *random) {
    struct pool *pool = shared;
    for (int i = between(random, 1, 20); i > 0; i--) {
        int units = between(random, 1, pool->units);
        GORT_WITH_DEADLINE(one_in(random, 4) ? gort_after(a_moment(random)) : GORT_FOREVER);
        gort_time deadline = one_in(random, 2) ? gort_after(a_moment(random)) : GORT_FOREVER;
        int result = gort_sema_acquire(pool->sema, (size_t)units, deadline);
        CHECK(result == 0 || result == -ETIMEDOUT || result == -ECANCELED);
        if (result == 0) {
            CHECK_LE(atomic_fetch_add(&pool->taken, units) + units, pool->units);
            burn_cpu(a_moment(random) / 16);
            maybe_pause(random);
            pool->taken -= units;
            gort_sema_release(pool->sema, (size_t)units);
        }
    }
}

void share_units(struct test_random *random) {
    struct pool pool = {.units = between(random, 1, 8)};
    pool.sema = gort_sema_new((size_t)pool.units);
    CHECK(pool.sema != NULL);
    GORT_DEFER_FREE(pool.sema);
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 12), random, borrow_units, &pool);
    borrow_units(&pool, random);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_sema_acquire(pool.sema, (size_t)pool.units, GORT_NO_WAIT), 0);
}
