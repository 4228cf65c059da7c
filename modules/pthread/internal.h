/* internal.h: what the files of gort-pthread share.
 *
 * A thread that the program creates is a goroutine. Main, and any thread that a library creates, is
 * a plain one, and must not start the runtime before it has to: a daemon may still fork.
 *
 * Attribute objects are libc's own. Locks keep libc's types and static initialisers, with our
 * fields inside. Each gort_pthread_NAME is declared by libc, as NAME or pthread_NAME, and has its
 * contract; include/gort-pthread.h makes the connection. Only gort's public calls are used. */
#ifndef GORT_PTHREAD_INTERNAL_H
#define GORT_PTHREAD_INTERNAL_H

#include <gort.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "include/gort-pthread-cleanup.h"

#define EXPORT __attribute__((visibility("default")))
#define MAY_ALIAS __attribute__((may_alias))
/* This model never allocates, so a signal handler may use it. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* A pthread's wait is not ended by a context, so the rest of the block is under none. */
#define WITHOUT_CONTEXT GORT_DEFER(gort__pthread_restore_context, gort_ctx_swap(NULL))
void gort__pthread_restore_context(void *ctx);

/* On a plain thread gort_mutex_lock and gort_checkpoint start the runtime, and these two do not. */
static inline void lock_lazily(gort_mutex *lock) {
    if (!gort_mutex_trylock(lock)) {
        gort_mutex_lock(lock);
    }
}

static inline void checkpoint_lazily(void) {
    if (gort_id() != 0) {
        gort_checkpoint();
    }
}

/* ---- self.c: the record of a thread, to which a pthread_t points ---- */

enum { NAME_SIZE = 16 };

struct thread {
    /* Set before it starts. */
    void *(*routine)(void *);
    void *argument;
    bool is_plain;
    pthread_t real; /* if it is plain */

    /* Its own. */
    struct gort_pthread_cleanup *cleanups;
    struct mutex *robust; /* the robust mutexes that it holds */
    struct value *values; /* by key */
    size_t value_count;
    int cancel_state, cancel_type;
    bool is_tied;

    /* Shared. */
    void *result; /* published by `running` */
    gort_waitgroup running;
    _Atomic bool is_claimed; /* it is detached, or somebody is joining it */
    _Atomic int references;  /* its own, and the right to join it */
    gort_mutex name_lock;
    char name[NAME_SIZE];
};

struct thread *gort__pthread_self(void);
/* For a plain thread. */
bool gort__pthread_is_main(void);
/* Makes `thread` the calling goroutine's record. */
void gort__pthread_become(struct thread *thread);
/* Does all that follows the end of a thread's code. Its argument is the caller's own record. */
void gort__pthread_finish(void *arg);
void gort__pthread_release(struct thread *thread);

/* keys.c and mutex.c: their parts in that. */
void gort__pthread_destroy_values(struct thread *self);
void gort__pthread_abandon_mutexes(struct thread *self);

/* ---- thread.c ---- */

/* Whether this is the child of a fork that came after a thread was created. gort cannot run here.
 */
extern bool gort__pthread_is_forked;

/* ---- signals.c ---- */

bool gort__pthread_in_handler(void);
/* Whether the caller is a goroutine, and may call gort. Otherwise it must wait as libc does. */
bool gort__pthread_may_park(void);
/* Stores the caller's signal mask, unless the program has never changed any. Returns whether. */
bool gort__pthread_get_mask(sigset_t *mask);
void gort__pthread_set_mask(const sigset_t *mask);

/* ---- tie.c ---- */

/* Keeps the calling goroutine on its thread for the rest of its life. */
void gort__pthread_tie(void);

/* ---- clock.c ---- */

/* When a wait gives up. A NULL `time` means never. */
struct limit {
    clockid_t clock;
    const struct timespec *time;
};
#define NO_LIMIT ((struct limit){CLOCK_MONOTONIC, NULL})

bool gort__pthread_is_simulated(void);
bool gort__pthread_limit_is_valid(struct limit limit);
/* The clock may be set back during a wait, so after a timeout ask again whether it has passed. */
gort_time gort__pthread_deadline(struct limit limit);
bool gort__pthread_has_passed(struct limit limit);
/* Saturates. */
gort_duration gort__pthread_duration(const struct timespec *time);

/* ---- await.c ---- */

/* Calls `attempt(object)` until it succeeds, and sleeps in between until `address` is woken.
 * Returns 0, ETIMEDOUT, or EINVAL if there is a need to wait and the limit is not valid. */
int gort__pthread_await(const void *address, bool (*attempt)(void *object), void *object,
                        struct limit limit);
/* Call it after the change that lets an attempt succeed. The address is only a name by then. */
enum wake { WAKE_ONE, WAKE_ALL };
void gort__pthread_wake(const void *address, enum wake whom);
/* Wakes every waiter, on every address. */
void gort__pthread_wake_everyone(void);

/* ---- mutex.c ---- */

/* The wait of a condition. Returns 0, ETIMEDOUT, or an error of the mutex. */
int gort__pthread_wait_unlocked(gort_cond *cond, pthread_mutex_t *mutex, gort_time deadline);

/* ---- The mapped functions that other files call ---- */

#pragma GCC visibility push(default)
int gort_pthread_create(pthread_t *id, const pthread_attr_t *attr, void *(*routine)(void *),
                        void *argument);
int gort_pthread_join(pthread_t id, void **result);
int gort_pthread_detach(pthread_t id);
__attribute__((noreturn)) void gort_pthread_exit(void *result);
int gort_pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attr);
int gort_pthread_mutex_lock(pthread_mutex_t *mutex);
int gort_pthread_mutex_trylock(pthread_mutex_t *mutex);
int gort_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time);
int gort_pthread_mutex_unlock(pthread_mutex_t *mutex);
int gort_pthread_cond_init(pthread_cond_t *cond, const pthread_condattr_t *attr);
int gort_pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                const struct timespec *time);
int gort_pthread_cond_signal(pthread_cond_t *cond);
int gort_pthread_cond_broadcast(pthread_cond_t *cond);
int gort_pthread_once(pthread_once_t *once, void (*routine)(void));
int gort_pthread_key_create(pthread_key_t *key, void (*destructor)(void *));
int gort_pthread_key_delete(pthread_key_t key);
void *gort_pthread_getspecific(pthread_key_t key);
int gort_pthread_setspecific(pthread_key_t key, const void *pointer);
int gort_pthread_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                                 struct timespec *left);
int gort_pthread_sched_yield(void);
int gort_pthread_clock_gettime(clockid_t clock, struct timespec *now);
#pragma GCC visibility pop

#endif
