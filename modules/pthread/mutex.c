/* mutex.c: every kind of mutex, as a gort_mutex and a record of who holds it. */
#include "internal.h"

enum health { CONSISTENT, OWNER_DIED, NOT_RECOVERABLE };

struct mutex {
    gort_mutex lock;
    /* NULL unless the kind needs it. Others only compare it with themselves, so it is relaxed. */
    struct thread *_Atomic owner;
    int type;
    _Atomic unsigned depth; /* written by the holder; relaxed for the same reason */
    bool is_robust;
    enum health health;        /* under the lock */
    struct mutex *next_robust; /* in the holder's list */
} MAY_ALIAS;
_Static_assert(sizeof(struct mutex) <= sizeof(pthread_mutex_t), "a mutex must fit in its storage");
#ifdef __GLIBC__
_Static_assert(offsetof(struct mutex, type) == offsetof(pthread_mutex_t, __data.__kind),
               "glibc's static initialisers must set the type");
#endif

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

int gort_pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attr) {
    int type = PTHREAD_MUTEX_DEFAULT;
    int robust = PTHREAD_MUTEX_STALLED;
    int shared = PTHREAD_PROCESS_PRIVATE;
    if (attr) {
        pthread_mutexattr_gettype(attr, &type);
        pthread_mutexattr_getrobust(attr, &robust);
        pthread_mutexattr_getpshared(attr, &shared);
    }
    if (shared != PTHREAD_PROCESS_PRIVATE) {
        return ENOTSUP;
    }
    *(struct mutex *)mutex = (struct mutex){.type = type, .is_robust = robust};
    return 0;
}

EXPORT int gort_pthread_mutex_destroy(pthread_mutex_t *mutex) {
    return LOAD(((struct mutex *)mutex)->depth) > 0 ? EBUSY : 0;
}

/* Returns the caller if this mutex knows its owner, and otherwise NULL, which is quicker. */
static struct thread *caller(const struct mutex *m) {
    bool knows_owner =
        m->type == PTHREAD_MUTEX_RECURSIVE || m->type == PTHREAD_MUTEX_ERRORCHECK || m->is_robust;
    return knows_owner ? gort__pthread_self() : NULL;
}

static bool is_held_by(struct mutex *m, const struct thread *self) {
    return LOAD(m->depth) > 0 && LOAD(m->owner) == self;
}

/* ---- Taking and giving up the record, with the lock held ---- */

static int own(struct mutex *m, struct thread *self, unsigned depth) {
    if (m->health == NOT_RECOVERABLE) {
        gort_mutex_unlock(&m->lock);
        return ENOTRECOVERABLE;
    }
    STORE(m->owner, self);
    STORE(m->depth, depth);
    if (m->is_robust) {
        m->next_robust = self->robust;
        self->robust = m;
    }
    return m->health == OWNER_DIED ? EOWNERDEAD : 0;
}

static void disown(struct mutex *m, struct thread *self) {
    STORE(m->depth, 0);
    STORE(m->owner, NULL);
    if (m->is_robust) {
        struct mutex **link = &self->robust;
        while (*link != m) {
            link = &(*link)->next_robust;
        }
        *link = m->next_robust;
        m->health = m->health == CONSISTENT ? CONSISTENT : NOT_RECOVERABLE;
    }
}

/* ---- Locking ---- */

static int take(gort_mutex *lock, struct limit limit) {
    if (!limit.time) {
        lock_lazily(lock);
        return 0;
    }
    if (gort_mutex_trylock(lock)) {
        return 0;
    }
    if (!gort__pthread_limit_is_valid(limit)) {
        return EINVAL;
    }
    WITHOUT_CONTEXT;
    while (gort_mutex_lock_until(lock, gort__pthread_deadline(limit)) != 0) {
        if (gort__pthread_has_passed(limit)) {
            return ETIMEDOUT;
        }
    }
    return 0;
}

static int deepen(struct mutex *m) {
    unsigned deeper = LOAD(m->depth) + 1;
    if (deeper == 0) {
        return EAGAIN;
    }
    STORE(m->depth, deeper);
    return 0;
}

static inline int lock(pthread_mutex_t *mutex, struct limit limit) {
    struct mutex *m = (struct mutex *)mutex;
    struct thread *self = caller(m);
    if (self && is_held_by(m, self)) {
        if (m->type == PTHREAD_MUTEX_RECURSIVE) {
            return deepen(m);
        }
        if (m->type == PTHREAD_MUTEX_ERRORCHECK) {
            return EDEADLK;
        }
    }
    int error = take(&m->lock, limit);
    return error ? error : own(m, self, 1);
}

int gort_pthread_mutex_lock(pthread_mutex_t *mutex) {
    return lock(mutex, NO_LIMIT);
}

int gort_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time) {
    return lock(mutex, (struct limit){CLOCK_REALTIME, time});
}

EXPORT int gort_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                        const struct timespec *time) {
    return lock(mutex, (struct limit){clock, time});
}

int gort_pthread_mutex_trylock(pthread_mutex_t *mutex) {
    struct mutex *m = (struct mutex *)mutex;
    struct thread *self = caller(m);
    if (m->type == PTHREAD_MUTEX_RECURSIVE && is_held_by(m, self)) {
        return deepen(m);
    }
    return gort_mutex_trylock(&m->lock) ? own(m, self, 1) : EBUSY;
}

/* ---- Unlocking ---- */

int gort_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    struct mutex *m = (struct mutex *)mutex;
    struct thread *self = caller(m);
    if (!is_held_by(m, self)) {
        return self ? EPERM : 0; /* libc lets a surplus unlock of a normal mutex pass */
    }
    if (LOAD(m->depth) > 1) {
        STORE(m->depth, LOAD(m->depth) - 1);
        return 0;
    }
    disown(m, self);
    if (gort__pthread_is_forked) {
        m->lock = (gort_mutex){0}; /* its waiters were left in the parent */
    } else {
        gort_mutex_unlock(&m->lock);
    }
    return 0;
}

int gort__pthread_wait_unlocked(gort_cond *cond, pthread_mutex_t *mutex, gort_time deadline) {
    struct mutex *m = (struct mutex *)mutex;
    struct thread *self = caller(m);
    if (!is_held_by(m, self)) {
        return EPERM;
    }
    unsigned depth = LOAD(m->depth);
    disown(m, self);
    WITHOUT_CONTEXT;
    int timeout = -gort_cond_wait(cond, &m->lock, deadline);
    int error = own(m, self, depth);
    return error ? error : timeout;
}

/* ---- Robust mutexes ---- */

void gort__pthread_abandon_mutexes(struct thread *self) {
    for (struct mutex *m; (m = self->robust);) {
        disown(m, self);
        m->health = OWNER_DIED;
        gort_mutex_unlock(&m->lock);
    }
}

EXPORT int gort_pthread_mutex_consistent(pthread_mutex_t *mutex) {
    struct mutex *m = (struct mutex *)mutex;
    if (!m->is_robust || !is_held_by(m, gort__pthread_self()) || m->health != OWNER_DIED) {
        return EINVAL;
    }
    m->health = CONSISTENT;
    return 0;
}
