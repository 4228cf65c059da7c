/* keys.c: goroutine-local storage.
 *
 * A key is an index into the table of keys and into each G's array of values. Keys stay valid when
 * the runtime restarts. Zero is not a key, so one that was never created is noticed.
 *
 * Freeing a key visits no goroutine. It moves the key on to its next generation, and a value counts
 * only in the generation in which it was set. */
#include "sync/keys.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "sched/goroutine/enter.h"
#include "sched/goroutine/forker.h"
#include "sched/goroutine/life.h"

enum {
    MAX_KEYS = 1024,       /* as many as glibc gives threads */
    DESTRUCTOR_ROUNDS = 4, /* a destructor may set values; this is POSIX's limit on that */
};

/* Whoever uses a key got it from gort_key_new, and so sees both fields without a fence. */
static struct {
    _Atomic uint64_t generation; /* odd while the key is in use */
    _Atomic gort_fn destructor;
} keys[MAX_KEYS + 1];

static bool is_in_use(uint64_t generation) {
    return generation % 2 == 1;
}

static uint64_t generation_of(gort_key key) {
    return key <= MAX_KEYS ? load_relaxed(&keys[key].generation) : 0;
}

static void *value_of(const struct locals *locals, gort_key key) {
    const struct local *local = &locals->values[key];
    return local->generation == generation_of(key) ? local->value : NULL;
}

/* A destructor may grow the array, so it is looked up afresh each time. */
static bool destroy_values(struct g *self) {
    bool called_any = false;
    for (gort_key key = 1; key < self->locals->count && key <= MAX_KEYS; key++) {
        /* In this order: with the destructor that gort_key_new stored for a later owner of the key,
         * we also see that our value's generation is over. */
        gort_fn destructor = atomic_load(&keys[key].destructor);
        void *value = value_of(self->locals, key);
        if (value && destructor) {
            self->locals->values[key].value = NULL;
            destructor(value);
            called_any = true;
        }
    }
    return called_any;
}

/* Returns the old record, which neither a signal handler on this thread nor a dump can then find.
 * A dump leaves alone a goroutine that is asleep in a call, and holds it only as it enters. */
static struct locals *replace_locals(struct g *g, struct locals *locals) {
    struct locals *old = g->locals;
    if (g->m) {
        gort__enter();
    }
    atomic_signal_fence(memory_order_seq_cst);
    g->locals = locals;
    atomic_signal_fence(memory_order_seq_cst);
    if (g->m) {
        gort__leave(g);
    }
    return old;
}

static void forget_values(struct g *g) {
    struct locals *old = replace_locals(g, NULL);
    if (old && old->forks) {
        load_relaxed(&gort__forker_hooks)->forget(old->forks);
    }
    if (old) {
        free(old->labels);
        free(old);
    }
}

static void release_locals(struct g *self) {
    if (self->locals->forks) {
        load_relaxed(&gort__forker_hooks)->ending(self);
    }
    for (int round = 0; round < DESTRUCTOR_ROUNDS && destroy_values(self); round++) {
    }
    forget_values(self);
}

/* Returns false if the key's state is not `in_use`. */
static bool end_generation(gort_key key, bool in_use) {
    uint64_t generation = generation_of(key);
    return is_in_use(generation) == in_use &&
           atomic_compare_exchange_strong(&keys[key].generation, &generation, generation + 1);
}

int gort_key_new(gort_key *key, gort_fn destructor) {
    for (gort_key candidate = 1; candidate <= MAX_KEYS; candidate++) {
        if (end_generation(candidate, false)) {
            atomic_store(&keys[candidate].destructor, destructor);
            *key = candidate;
            return 0;
        }
    }
    return -EAGAIN;
}

int gort_key_free(gort_key key) {
    return end_generation(key, true) ? 0 : -EINVAL;
}

static int grow_locals(struct g *self, gort_key key) {
    if (!self->m && gort__guest_enrol(self) < 0) {
        return -ENOMEM;
    }
    size_t count = 2 * (size_t)key;
    struct locals *locals = calloc(1, sizeof *locals + count * sizeof(struct local));
    if (!locals) {
        return -ENOMEM;
    }
    if (self->locals) {
        memcpy(locals, self->locals, sizeof *locals + self->locals->count * sizeof(struct local));
    }
    locals->count = count;
    if (!load_relaxed(&gort__release_locals)) {
        store_relaxed(&gort__release_locals, release_locals);
    }
    free(replace_locals(self, locals));
    return 0;
}

int gort__locals_ensure(struct g *self) {
    return self->locals ? 0 : grow_locals(self, 1);
}

static bool has_room(const struct g *self, gort_key key) {
    return self->locals && key < self->locals->count;
}

int gort_key_set(gort_key key, void *value) {
    uint64_t generation = generation_of(key);
    if (!is_in_use(generation)) {
        return -EINVAL;
    }
    struct g *self = gort__self();
    if (unlikely(!has_room(self, key)) && grow_locals(self, key) < 0) {
        return -ENOMEM;
    }
    self->locals->values[key] = (struct local){value, generation};
    return 0;
}

void *gort_key_get(gort_key key) {
    const struct g *self = gort__self();
    return has_room(self, key) ? value_of(self->locals, key) : NULL;
}

/* ---- Plain threads ----
 *
 * A pthread key, made on first need, tells us when an enrolled thread ends. Stopping the runtime
 * must delete that key, so it also tidies up after the threads that are still alive. */

struct enrolment {
    struct link link;
    struct g *guest; /* NULL unless it is in the list */
};

static THREAD_LOCAL struct enrolment enrolment;

/* Only plain threads take this lock, and outside the runtime. It guards every enrolment too. */
static struct {
    pthread_mutex_t lock;
    struct list enrolments;
    bool has_key;
    pthread_key_t key;
} guests = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void thread_ends(void *unused) {
    (void)unused;
    pthread_mutex_lock(&guests.lock);
    struct g *self = enrolment.guest;
    if (self) {
        gort__list_remove(&guests.enrolments, &enrolment.link);
        enrolment.guest = NULL;
    }
    pthread_mutex_unlock(&guests.lock);
    if (self && self->locals) {
        release_locals(self);
    }
    if (self && self->ctx) {
        load_relaxed (&gort__release_ctx)(self);
    }
}

int gort__guest_enrol(struct g *self) {
    if (enrolment.guest) {
        return 0;
    }
    /* Only a runtime that has started is stopped, and deletes the key. */
    gort__leave(gort__enter());
    pthread_mutex_lock(&guests.lock);
    guests.has_key = guests.has_key || pthread_key_create(&guests.key, thread_ends) == 0;
    bool enrolled = guests.has_key && pthread_setspecific(guests.key, &enrolment) == 0;
    if (enrolled) {
        enrolment.guest = self;
        gort__list_append(&guests.enrolments, &enrolment.link);
    }
    pthread_mutex_unlock(&guests.lock);
    return enrolled ? 0 : -ENOMEM;
}

/* No guest is under a context, or the runtime would have refused to stop. */
static void stop(void) {
    pthread_mutex_lock(&guests.lock);
    struct enrolment *survivor;
    while ((survivor = (struct enrolment *)gort__list_take_first(&guests.enrolments))) {
        forget_values(survivor->guest);
        survivor->guest = NULL;
    }
    if (guests.has_key) {
        pthread_key_delete(guests.key);
        guests.has_key = false;
    }
    pthread_mutex_unlock(&guests.lock);
}

const struct service gort__keys_service = {.stop = stop};
