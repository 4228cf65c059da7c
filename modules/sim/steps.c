#include "steps.h"

#include <string.h>

#include "os/memory.h"

struct steps gort__sim_steps, gort__sim_first_steps;

static bool repeating;
static uint64_t parting;

/* The rings are kept for later searches. They cost memory only as far as a run has reached. */
int gort__sim_steps_open(void) {
    struct steps *both[] = {&gort__sim_steps, &gort__sim_first_steps};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        if (!both[i]->ring && !(both[i]->ring = gort__os_map(STEPS_KEPT * sizeof(struct step)))) {
            return -ENOMEM;
        }
    }
    return 0;
}

void gort__sim_steps_begin(bool again) {
    repeating = again;
    if (again) {
        struct steps last = gort__sim_steps;
        gort__sim_steps = gort__sim_first_steps;
        gort__sim_first_steps = last;
    }
    gort__sim_steps.count = gort__sim_steps.fingerprint = 0;
}

static void part_at(uint64_t index) {
    if (gort__sim.verdict == 0) {
        parting = index;
        gort__sim_fail(GORT_SIM_DIVERGED, "two runs of this seed part at step %lu", index + 1);
    }
}

static void compare_with_first_run(const struct step *step, uint64_t index) {
    const struct step *first = gort__sim_step_at(&gort__sim_first_steps, index);
    if (first ? first->what != step->what || first->site != step->site ||
                    first->goroutine != step->goroutine || first->time != step->time
              : index >= gort__sim_first_steps.count) {
        part_at(index);
    }
}

void gort__sim_steps_end(void) {
    if (repeating && gort__sim_steps.fingerprint != gort__sim_first_steps.fingerprint) {
        part_at(gort__sim_steps.count);
    }
}

uint64_t gort__sim_steps_parting(void) {
    return parting;
}

/* A hash of the text, which is a constant, since its address differs between processes. */
static uint64_t letters_of(const char *what) {
    static struct known {
        const char *what;
        uint64_t letters;
    } memo[256];
    struct known *known = &memo[(uintptr_t)what / 8 % COUNT_OF(memo)];
    if (known->what != what) {
        *known = (struct known){what, 0};
        for (const char *letter = what; *letter; letter++) {
            known->letters = known->letters * 33 + (unsigned char)*letter;
        }
    }
    return known->letters;
}

struct step *gort__sim_steps_add(const char *what, const void *site, uint64_t goroutine, int host) {
    struct steps *steps = &gort__sim_steps;
    struct step *step = &steps->ring[steps->count++ % STEPS_KEPT];
    *step = (struct step){.time = gort__sim.now,
                          .what = what,
                          .site = site,
                          .result = NO_RESULT,
                          .goroutine = (uint32_t)goroutine,
                          .host = (uint8_t)host};
    steps->fingerprint =
        gort__sim_mix(gort__sim_mix(steps->fingerprint, letters_of(what)), (uint64_t)step->time);
    add_owned(&gort__sim.beats, 1);
    if (repeating) {
        compare_with_first_run(step, steps->count - 1);
    }
    return step;
}

/* Inline functions of gort's headers and of the C++ library's, and the steps themselves. */
static bool is_wrapper(const struct place *place) {
    const char *slash = place->file ? strrchr(place->file, '/') : NULL;
    if (!slash) {
        return false;
    }
    static const char *const names[] = {"gort.h", "gort.hpp", "gort-macros.h", "gort-sim.h",
                                        "every_call.h"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(slash + 1, names[i]) == 0) {
            return true;
        }
    }
    return strstr(place->file, "/include/c++/") != NULL;
}

static bool find_in_program(struct symbols *symbols, const void *site, struct place *place) {
    struct symbol symbol;
    gort__symbols_find(symbols, (uintptr_t)site - 1, &symbol);
    int first = 0;
    while (first < symbol.place_count && is_wrapper(&symbol.places[first])) {
        first++;
    }
    if (symbol.in_runtime || first == symbol.place_count) {
        return false;
    }
    *place = symbol.places[first];
    return true;
}

bool gort__sim_step_place(struct symbols *symbols, const struct step *step, struct place *place) {
    bool found = step->site && find_in_program(symbols, step->site, place);
    for (size_t i = 0; !found && i < CALLERS_KEPT && step->callers.sites[i]; i++) {
        found = find_in_program(symbols, step->callers.sites[i], place);
    }
    return found && (place->function || place->file);
}
