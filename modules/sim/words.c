/* words.c: spawning a goroutine that shares its extras, by way of gort__spawn(). */
#include "sim.h"

#include <stdlib.h>

#include "sched/goroutine/spawn.h"

/* Stands in for the shared extras until the goroutine starts. */
struct carrier {
    struct extras extras;
    struct extras *shared;
    union extra_word word;
};

static void unload(struct g *self, struct extras *extras) {
    struct carrier *carrier = CONTAINER_OF(extras, struct carrier, extras);
    struct extras *shared = carrier->shared;
    self->origin.extras = shared;
    self->origin.word = carrier->word;
    free(carrier);
    if (shared->begin) {
        shared->begin(self, shared);
    }
}

int gort__spawn_with_word(gort_fn fn, void *arg, struct extras *extras, union extra_word word,
                          const void *spawn_pc) {
    struct carrier *carrier = malloc(sizeof *carrier);
    if (!carrier) {
        return -ENOMEM;
    }
    *carrier = (struct carrier){*extras, extras, word};
    carrier->extras.begin = unload;
    int error = gort__spawn(fn, arg, &carrier->extras, spawn_pc);
    if (error) {
        free(carrier);
    }
    return error;
}
