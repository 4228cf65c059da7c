/* words.c: spawning a goroutine that shares its options, by way of gort__spawn(). */
#include "sim.h"

#include <stdlib.h>

#include "sched/goroutine/spawn.h"

/* Stands in for the shared options until the goroutine starts. */
struct carrier {
    struct spawn_options options;
    struct spawn_options *shared;
    union spawn_word word;
};

static void unload(struct g *self, struct spawn_options *options) {
    struct carrier *carrier = CONTAINER_OF(options, struct carrier, options);
    struct spawn_options *shared = carrier->shared;
    self->origin.options = shared;
    self->origin.word = carrier->word;
    free(carrier);
    if (shared->begin) {
        shared->begin(self, shared);
    }
}

int gort__spawn_with_word(gort_fn fn, void *arg, struct spawn_options *options,
                          union spawn_word word, const void *spawn_pc) {
    struct carrier *carrier = malloc(sizeof *carrier);
    if (!carrier) {
        return -ENOMEM;
    }
    *carrier = (struct carrier){*options, options, word};
    carrier->options.begin = unload;
    int error = gort__spawn(fn, arg, &carrier->options, spawn_pc);
    if (error) {
        free(carrier);
    }
    return error;
}
