/* keys.c: thread-specific data.
 *
 * The values are in the thread's record, and not under gort's keys, for two reasons: destructors
 * must have run when a join returns, and main must be able to set a value before gort starts.
 *
 * A key's generation is odd while it exists. A value counts only in the generation that set it, so
 * deleting a key need not visit any thread. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_LIMIT = 1024 /* glibc's PTHREAD_KEYS_MAX */, DESTRUCTOR_ROUNDS = 4 };

static struct {
    _Atomic uint64_t generation;
    _Atomic gort_fn destructor;
} keys[KEY_LIMIT];

struct value {
    uint64_t generation;
    void *pointer;
};

/* Whoever uses a key was given it after it was created, so relaxed is enough. */
static uint64_t generation_of(pthread_key_t key) {
    return key < KEY_LIMIT ? atomic_load_explicit(&keys[key].generation, memory_order_relaxed) : 0;
}

/* Creates a free key, or deletes one that exists. */
static bool advance(pthread_key_t key, bool exists) {
    uint64_t generation = generation_of(key);
    return generation % 2 == exists &&
           atomic_compare_exchange_strong(&keys[key].generation, &generation, generation + 1);
}

int gort_pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    for (pthread_key_t candidate = 0; candidate < KEY_LIMIT; candidate++) {
        if (advance(candidate, false)) {
            atomic_store(&keys[candidate].destructor, destructor);
            *key = candidate;
            return 0;
        }
    }
    return EAGAIN;
}

int gort_pthread_key_delete(pthread_key_t key) {
    return advance(key, true) ? 0 : EINVAL;
}

static void *value_of(const struct thread *self, pthread_key_t key) {
    bool is_set = key < self->value_count && self->values[key].generation == generation_of(key);
    return is_set ? self->values[key].pointer : NULL;
}

void *gort_pthread_getspecific(pthread_key_t key) {
    return value_of(gort__pthread_self(), key);
}

int gort_pthread_setspecific(pthread_key_t key, const void *pointer) {
    uint64_t generation = generation_of(key);
    if (generation % 2 == 0) {
        return EINVAL;
    }
    struct thread *self = gort__pthread_self();
    if (key >= self->value_count) {
        size_t count = 2 * ((size_t)key + 1);
        struct value *values = realloc(self->values, count * sizeof *values);
        if (!values) {
            return ENOMEM;
        }
        memset(values + self->value_count, 0, (count - self->value_count) * sizeof *values);
        self->values = values;
        self->value_count = count;
    }
    self->values[key] = (struct value){generation, (void *)pointer};
    return 0;
}

/* Returns whether it called any destructor, which may have set values again. */
static bool call_destructors(struct thread *self) {
    bool called_any = false;
    for (pthread_key_t key = 0; key < self->value_count && key < KEY_LIMIT; key++) {
        /* In this order, so that a key that is made again meanwhile is not given the old value. */
        gort_fn destructor = atomic_load(&keys[key].destructor);
        void *pointer = value_of(self, key);
        if (pointer && destructor) {
            self->values[key].pointer = NULL;
            destructor(pointer);
            called_any = true;
        }
    }
    return called_any;
}

void gort__pthread_destroy_values(struct thread *self) {
    for (int round = 0; round < DESTRUCTOR_ROUNDS && call_destructors(self); round++) {
    }
    free(self->values);
    self->values = NULL;
    self->value_count = 0;
}
