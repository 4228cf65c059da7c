/* A rare use after free, for tools.sh. With "leak" it leaks a goroutine instead, and with "crash"
 * it does nothing wrong. */
#include <gort-sim.h>

#include <stdlib.h>
#include <string.h>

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

static void count_for_ever(void *count) {
    GORT_DEFER(free, malloc(100));
    while (gort_sleep(GORT_SECOND) == 0) {
        ++*(int *)count;
    }
}

static void crash(void *unused) {
    (void)unused;
    int count = 0;
    gort_sim_go("far", count_for_ever, &count);
    gort_sleep(5 * GORT_SECOND);
    gort_sim_crash("far");
    *(volatile int *)&count = 0;
}

int main(int argc, char **argv) {
    gort_fn test = argc == 1 ? race : strcmp(argv[1], "leak") == 0 ? leak : crash;
    return abs(gort_sim_run(&(gort_sim_options){.runs = test == crash ? 20 : 0}, test, NULL, NULL));
}
