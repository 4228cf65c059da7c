/* A rare use after free, for tools.sh. With an argument, it leaks a goroutine instead. */
#include <gort-sim.h>

#include <stdlib.h>

static int *shared;

static void use(void *unused) {
    (void)unused;
    int *seen = shared;
    gort_checkpoint();
    if (seen) {
        ++*seen;
    }
}

static void race(void *unused) {
    shared = calloc(1, sizeof *shared);
    gort_go(use, unused);
    gort_checkpoint();
    free(shared);
    shared = NULL;
}

static void hold_for_ever(void *unused) {
    (void)unused;
    gort_chan *ch = gort_chan_new(0, 0);
    GORT_DEFER_RELEASE(ch);
    gort_chan_recv(ch, NULL);
}

static void leak(void *unused) {
    gort_go(hold_for_ever, unused);
}

int main(int argc, char **argv) {
    (void)argv;
    return abs(gort_sim_run(NULL, argc > 1 ? leak : race, NULL, NULL));
}
