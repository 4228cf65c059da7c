/* keys.c: a key lasts until it is freed, so a test that only made one in each run would use them
 * all up. Any one may be in a static variable, and so none is taken back when a run ends. Only once
 * runs have made very many does a line of the program get again what it was given before. */
#include "sim.h"

#include "calls.h"

enum { PLENTY = 512, MOST_KNOWN = 1024 };

static struct known_key {
    gort_key key;
    gort_fn destructor;
    const void *site;
    uint64_t run; /* the last to be given it */
} known[MOST_KNOWN];
static size_t known_count;

static struct known_key *find_spare(gort_fn destructor, const void *site) {
    for (size_t i = known_count; i-- > 0;) {
        if (known[i].site == site && known[i].destructor == destructor &&
            known[i].run != gort__sim.run_number) {
            return &known[i];
        }
    }
    return NULL;
}

int gort__sim_key_new(gort_key *key, gort_fn destructor, const void *site) {
    if (!gort__sim_is_here()) {
        return gort_key_new(key, destructor);
    }
    struct known_key *spare = known_count >= PLENTY ? find_spare(destructor, site) : NULL;
    if (spare) {
        spare->run = gort__sim.run_number;
        *key = spare->key;
        return 0;
    }
    int error = gort_key_new(key, destructor);
    if (!error && known_count < MOST_KNOWN) {
        known[known_count++] = (struct known_key){*key, destructor, site, gort__sim.run_number};
    }
    return error;
}

void gort__sim_key_forget(gort_key key) {
    for (size_t i = 0; gort__sim_is_here() && i < known_count; i++) {
        if (known[i].key == key) {
            known[i] = known[--known_count];
            return;
        }
    }
}
