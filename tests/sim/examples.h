/* examples.h: running an example, unchanged but for the name of `main`, and talking to it. */
#ifndef TEST_SIM_EXAMPLES_H
#define TEST_SIM_EXAMPLES_H

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "sim.h"

#define MAIN(name, ...)                                              \
    do {                                                             \
        char *words[] = {#name, __VA_ARGS__, NULL};                  \
        name##_main((int)(sizeof words / sizeof *words) - 1, words); \
    } while (0)

/* Unlike a check, a panic leaves gort-sim to name the seed. */
static inline void expect_text(const char *text, const char *part) {
    if (!strstr(text, part)) {
        gort_panic("no \"%s\" in \"%s\"", part, text);
    }
}

/* GORT_SIM_RUNS searches further. */
static inline void search(gort_fn test, void *arg, uint64_t flags) {
    CHECK(freopen("/dev/null", "w", stdout));
    CHECK_EQ(gort_sim_run(&(gort_sim_options){.runs = 2 * SEEDS, .flags = flags}, test, arg, NULL),
             0);
}

/* The server may not be listening yet. */
static inline gort_fd dial(const char *address) {
    gort_fd fd;
    while ((fd = gort_dial("tcp", address, GORT_FOREVER)) == -ECONNREFUSED) {
        gort_sleep(GORT_MILLISECOND);
    }
    CHECK_GE(fd, 0);
    return fd;
}

/* Returns 0 at a clean end of the input, or the error. */
static inline int read_to_end(gort_fd fd, char *text, size_t size) {
    size_t length = 0;
    ssize_t got;
    while ((got = gort_read(fd, text + length, size - 1 - length, GORT_FOREVER)) > 0) {
        length += (size_t)got;
    }
    text[length] = '\0';
    return (int)got;
}

#endif
