/* locks.c: to libc every goroutine is the same thread, so it would freeze the second to ask for a
 * lock, or let it in. These stand in front of libc's functions and note who holds what. A goroutine
 * parks here until no other is in its way, and only then takes the real lock.
 *
 * Taking a free lock is no step. A library may take one only the first time that it is used, or an
 * allocator only now and then, and the run must not depend on that.
 *
 * The shared gort-sim has libc's own names, so it serves other shared libraries too. The static one
 * may be linked with a static libc, and uses wrappers instead. */
#include "locks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <threads.h>

#include "libc.h"
#include "sched/goroutine/enter.h"
#include "sync/waitq.h"
#include "tasks.h"

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier) */
#ifdef GORT_SIM_SHARED
#define STAND_IN(name) name
#define DECLARE(name) EXPORTED __typeof__(name) name;
#define REAL(name)                                          \
    ({                                                      \
        static _Atomic(void *) known;                       \
        if (!load_relaxed(&known)) {                        \
            store_relaxed(&known, dlsym(RTLD_NEXT, #name)); \
        }                                                   \
        (__typeof__(&name))load_relaxed(&known);            \
    })
#else
#define STAND_IN(name) __wrap_##name
#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name;
#define REAL(name) __real_##name
#endif

#define SITE __builtin_return_address(0)

/* ---- Who holds what. It cannot grow, since malloc may take locks. ---- */

enum { MOST_HOLDS = 1 << 16 };

static struct hold {
    void *lock;
    void (*release)(void *lock); /* the real one; NULL if there is none */
    uint64_t goroutine;
    bool is_shared;
} holds[MOST_HOLDS];
static size_t hold_count;

static uint64_t own_id(void) {
    return gort__self()->origin.id;
}

static bool is_in_the_way(const void *lock, bool is_shared) {
    for (size_t i = 0; i < hold_count; i++) {
        if (holds[i].lock == lock && holds[i].goroutine != own_id() &&
            !(is_shared && holds[i].is_shared)) {
            return true;
        }
    }
    return false;
}

struct request {
    const char *call;
    const void *site;
    struct hold hold;
    bool only_tries;
    clockid_t clock;
    const struct timespec *until; /* or NULL */
};

/* Returns false if it gives up. A try that fails is a step too, since a loop may repeat it. */
static bool await_turn(const struct request *request) {
    const struct hold *hold = &request->hold;
    if (!is_in_the_way(hold->lock, hold->is_shared)) {
        return true;
    }
    int64_t deadline =
        request->until ? gort__sim_deadline_of(request->clock, request->until) : NEVER;
    gort__sim_call_begin(request->call, (uintptr_t)hold->lock, request->site);
    struct g *self = gort__enter_parking();
    while (is_in_the_way(hold->lock, hold->is_shared) && !request->only_tries &&
           gort__sim.now < deadline) {
        struct waitq_bucket *bucket = gort__waitq_lock(hold->lock);
        self->waiter.pointer = NULL; /* it is no gort_mutex */
        gort__waitq_join(bucket, self, hold->lock, WAIT_MUTEX, 0, deadline);
        gort__waitq_unlock(bucket);
        gort__waitq_park(self, deadline);
    }
    gort__leave(self);
    return !is_in_the_way(hold->lock, hold->is_shared);
}

static void add_hold(struct hold hold) {
    if (hold_count == MOST_HOLDS) {
        gort__fatal("gort-sim: goroutines hold more than %d pthread locks", MOST_HOLDS);
    }
    hold.goroutine = own_id();
    holds[hold_count++] = hold;
}

static void remove_hold(size_t index) {
    const void *lock = holds[index].lock;
    holds[index] = holds[--hold_count];
    struct g *self = gort__enter();
    gort__waitq_wake_all(self, lock);
    gort__leave(self);
}

/* The caller's own, or else another's, since a plain mutex may be handed over. */
static void let_go(const void *lock) {
    if (!gort__sim_in_program()) {
        return;
    }
    size_t found = hold_count;
    for (size_t i = 0; i < hold_count; i++) {
        if (holds[i].lock == lock && (found == hold_count || holds[i].goroutine == own_id())) {
            found = i;
        }
    }
    if (found < hold_count) {
        remove_hold(found);
    }
}

void gort__sim_locks_release(const struct g *g, bool only_static) {
    for (size_t i = hold_count; i-- > 0;) {
        const struct hold *hold = &holds[i];
        if (hold->goroutine != g->origin.id) {
            continue;
        }
        if (hold->release && (!only_static || dladdr(hold->lock, &(Dl_info){0}))) {
            hold->release(hold->lock);
        }
        if (!only_static) {
            remove_hold(i);
        }
    }
}

void gort__sim_locks_end(void) {
    hold_count = 0;
}

/* ---- Mutexes and the like ---- */

#define RELEASE(name, type)                  \
    DECLARE(name)                            \
    static void release_##name(void *lock) { \
        REAL(name)(lock);                    \
    }                                        \
    int STAND_IN(name)(type * lock) {        \
        let_go((const void *)lock);          \
        return REAL(name)(lock);             \
    }

/* A static musl passes one call through two of these, and the inner one then notes the hold. */
#define ACQUIRE(name, unlock, failure, parameters, arguments, ...)                \
    DECLARE(name)                                                                 \
    int STAND_IN(name) parameters {                                               \
        if (!gort__sim_in_program()) {                                            \
            return REAL(name) arguments;                                          \
        }                                                                         \
        struct request request = {#name, SITE, .hold.lock = (void *)lock,         \
                                  .hold.release = release_##unlock, __VA_ARGS__}; \
        if (!await_turn(&request)) {                                              \
            return failure;                                                       \
        }                                                                         \
        size_t before = hold_count;                                               \
        int result = REAL(name) arguments;                                        \
        if ((result == 0 || result == EOWNERDEAD) && hold_count == before) {      \
            add_hold(request.hold);                                               \
        }                                                                         \
        return result;                                                            \
    }

#define LOCK(name, unlock, type, ...) ACQUIRE(name, unlock, 0, (type * lock), (lock), __VA_ARGS__)
#define TRY(name, unlock, type, busy, ...) \
    ACQUIRE(name, unlock, busy, (type * lock), (lock), .only_tries = true, __VA_ARGS__)
#define TIMED(name, unlock, type, late, ...)                                              \
    ACQUIRE(name, unlock, late, (type * lock, const struct timespec *time), (lock, time), \
            .clock = CLOCK_REALTIME, .until = time, __VA_ARGS__)
#define CLOCKED(name, unlock, type, ...)                                                       \
    ACQUIRE(name, unlock, ETIMEDOUT, (type * lock, clockid_t id, const struct timespec *time), \
            (lock, id, time), .clock = id, .until = time, __VA_ARGS__)
#define SHARED .hold.is_shared = true

RELEASE(pthread_mutex_unlock, pthread_mutex_t)
LOCK(pthread_mutex_lock, pthread_mutex_unlock, pthread_mutex_t, )
TRY(pthread_mutex_trylock, pthread_mutex_unlock, pthread_mutex_t, EBUSY, )
TIMED(pthread_mutex_timedlock, pthread_mutex_unlock, pthread_mutex_t, ETIMEDOUT, )

RELEASE(mtx_unlock, mtx_t)
LOCK(mtx_lock, mtx_unlock, mtx_t, )
TRY(mtx_trylock, mtx_unlock, mtx_t, thrd_busy, )
TIMED(mtx_timedlock, mtx_unlock, mtx_t, thrd_timedout, )

RELEASE(pthread_spin_unlock, pthread_spinlock_t)
LOCK(pthread_spin_lock, pthread_spin_unlock, pthread_spinlock_t, )
TRY(pthread_spin_trylock, pthread_spin_unlock, pthread_spinlock_t, EBUSY, )

RELEASE(pthread_rwlock_unlock, pthread_rwlock_t)
LOCK(pthread_rwlock_wrlock, pthread_rwlock_unlock, pthread_rwlock_t, )
LOCK(pthread_rwlock_rdlock, pthread_rwlock_unlock, pthread_rwlock_t, SHARED)
TRY(pthread_rwlock_trywrlock, pthread_rwlock_unlock, pthread_rwlock_t, EBUSY, )
TRY(pthread_rwlock_tryrdlock, pthread_rwlock_unlock, pthread_rwlock_t, EBUSY, SHARED)
TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_unlock, pthread_rwlock_t, ETIMEDOUT, )
TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_unlock, pthread_rwlock_t, ETIMEDOUT, SHARED)

#ifdef GORT_HAVE_CLOCK_LOCKS
CLOCKED(pthread_mutex_clocklock, pthread_mutex_unlock, pthread_mutex_t, )
CLOCKED(pthread_rwlock_clockwrlock, pthread_rwlock_unlock, pthread_rwlock_t, )
CLOCKED(pthread_rwlock_clockrdlock, pthread_rwlock_unlock, pthread_rwlock_t, SHARED)
#endif

/* ---- Those of other forms ---- */

static void hold(const char *call, void *lock, void (*release)(void *), const void *site) {
    if (gort__sim_in_program()) {
        struct request request = {call, site, .hold = {.lock = lock, .release = release}};
        await_turn(&request);
        add_hold(request.hold);
    }
}

DECLARE(funlockfile)
static void release_funlockfile(void *file) {
    REAL(funlockfile)(file);
}

void STAND_IN(funlockfile)(FILE *file) {
    let_go(file);
    release_funlockfile(file);
}

TRY(ftrylockfile, funlockfile, FILE, -1, )

DECLARE(flockfile)
void STAND_IN(flockfile)(FILE *file) {
    if (!gort__sim_in_program()) {
        REAL(flockfile)(file);
        return;
    }
    await_turn(&(struct request){"flockfile", SITE, .hold.lock = file});
    size_t before = hold_count;
    REAL(flockfile)(file);
    if (hold_count == before) {
        add_hold((struct hold){.lock = file, .release = release_funlockfile});
    }
}

static void let_go_at_end(void *const *lock) {
    let_go(*lock);
}

/* The routine may throw. */
DECLARE(pthread_once)
int STAND_IN(pthread_once)(pthread_once_t *once, void (*routine)(void)) {
    __attribute__((cleanup(let_go_at_end))) void *lock = once;
    hold("pthread_once", lock, NULL, SITE);
    return REAL(pthread_once)(once, routine);
}

DECLARE(call_once)
void STAND_IN(call_once)(once_flag *once, void (*routine)(void)) {
    __attribute__((cleanup(let_go_at_end))) void *lock = once;
    hold("call_once", lock, NULL, SITE);
    REAL(call_once)(once, routine);
}

/* ---- The guard of a C++ static variable, in full, since the C++ library may be absent or static.
 * The ABI gives the first byte to the compiler. ---- */

struct guard {
    _Atomic bool is_done, is_busy;
};

static void release_guard(void *guard) {
    atomic_store(&((struct guard *)guard)->is_busy, false);
}

EXPORTED void __cxa_guard_abort(struct guard *guard) {
    let_go(guard);
    release_guard(guard);
}

EXPORTED void __cxa_guard_release(struct guard *guard) {
    atomic_store(&guard->is_done, true);
    __cxa_guard_abort(guard);
}

EXPORTED int __cxa_guard_acquire(struct guard *guard) {
    hold("a static variable", guard, release_guard, SITE);
    while (atomic_exchange(&guard->is_busy, true)) { /* another thread has it */
        gort__os_nap(50 * MICROSECOND);
    }
    if (!atomic_load(&guard->is_done)) {
        return 1;
    }
    __cxa_guard_abort(guard);
    return 0;
}
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier) */
