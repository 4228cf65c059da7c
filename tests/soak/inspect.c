/* inspect.c: what acts on the whole runtime, whatever else is going on. */
#include "../stack/stacks.h"
#include "soak.h"

#include <stdio.h>
#include <stdlib.h>

void resize(struct test_random *random) {
    CHECK_GT(gort_set_maxprocs(one_in(random, 2) ? between(random, 1, 2) : between(random, 3, 8)),
             0);
    gort_sleep(a_moment(random));
}

/* ---- Scans ---- */

struct hunt {
    uint64_t prey; /* negated, so that only the holder has the real thing */
    _Atomic uint64_t holder;
    gort_waitgroup over;
    atomic_bool is_over;
    bool is_found;
};

/* Parked, running, preempted or in a call. */
static void hold_prey(void *shared, struct test_random *random) {
    struct hunt *hunt = shared;
    volatile uint64_t prey = ~hunt->prey;
    int manner = test_random_below(random, 5);
    hunt->holder = gort_id();
    while (!hunt->is_over) {
        if (manner == 0) {
            gort_waitgroup_wait(&hunt->over);
        } else if (manner == 1) {
            gort_yield();
        } else if (manner == 2) {
            usleep(100);
        } else if (manner == 3) {
            gort_syscall_enter();
            usleep(100);
            gort_syscall_exit();
        }
    }
    CHECK_EQ(prey, ~hunt->prey);
}

/* Reads every range, so that one that is not mapped, or is guarded, shows too. */
static void search_range(uint64_t id, const void *lo, const void *hi, void *arg) {
    struct hunt *hunt = arg;
    for (const char *at = lo; at + sizeof(uint64_t) <= (const char *)hi; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        hunt->is_found |= ~word == hunt->prey && id == hunt->holder;
    }
}

void scan_stacks(struct test_random *random) {
    struct hunt hunt = {.prey = test_random_next(random)};
    gort_waitgroup wg = {{0}};
    gort_waitgroup_add(&hunt.over, 1);
    start_members(&wg, 1, random, hold_prey, &hunt);
    WAIT_UNTIL(hunt.holder != 0);
    CHECK_EQ(gort_stop_world(), 0);
    int result = gort_scan_stacks(search_range, &hunt);
    gort_start_world();
    CHECK_EQ(result, 0);
    CHECK(hunt.is_found);
    hunt.is_over = true;
    gort_waitgroup_done(&hunt.over);
    gort_waitgroup_wait(&wg);
}

/* ---- Reports. One caller at a time, so that they do not crowd out everything else. ---- */

/* Returns the text, to be freed, and closes the file. */
static char *read_back(int file) {
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    char *text = calloc(size + 1, 1);
    CHECK(text != NULL);
    CHECK_EQ(pread(file, text, size, 0), size);
    CHECK_EQ(close(file), 0);
    return text;
}

void dump(struct test_random *random) {
    static gort_mutex turn;
    if (gort_mutex_trylock(&turn)) {
        GORT_DEFER_UNLOCK(&turn);
        int file = memfd_create("dump", MFD_CLOEXEC);
        CHECK_EQ(gort_dump(file), 0);
        char *text = read_back(file);
        CHECK_CONTAINS(text, "resident");
        free(text);
    }
    gort_sleep(a_moment(random));
}

static bool brackets_balance(const char *text) {
    return test_occurrences(text, "{") == test_occurrences(text, "}") &&
           test_occurrences(text, "[") == test_occurrences(text, "]");
}

void trace(struct test_random *random) {
    static gort_mutex turn;
    if (gort_mutex_trylock(&turn)) {
        GORT_DEFER_UNLOCK(&turn);
        int file = memfd_create("trace", MFD_CLOEXEC);
        char path[32];
        CHECK_GT(snprintf(path, sizeof path, "/proc/self/fd/%d", file), 0);
        CHECK_EQ(gort_trace_start(path), 0);
        rally(random);
        gort_sleep(10 * a_moment(random));
        CHECK_EQ(gort_trace_stop(), 0);
        char *text = read_back(file);
        CHECK_CONTAINS(text, "\"ph\"");
        CHECK(brackets_balance(text));
        free(text);
    }
    gort_sleep(a_moment(random));
}

void profile(struct test_random *random) {
    static gort_mutex turn;
    if (gort_mutex_trylock(&turn)) {
        GORT_DEFER_UNLOCK(&turn);
        int file = memfd_create("profile", MFD_CLOEXEC);
        char path[32];
        CHECK_GT(snprintf(path, sizeof path, "/proc/self/fd/%d", file), 0);
        int kind = between(random, GORT_PROFILE_CPU, GORT_PROFILE_GOROUTINE);
        CHECK_EQ(gort_profile_start(kind, path), 0);
        gort_sleep(10 * a_moment(random));
        CHECK_EQ(gort_profile_stop(kind), 0);
        CHECK_GT(lseek(file, 0, SEEK_END), 0);
        CHECK_EQ(close(file), 0);
    }
    gort_sleep(a_moment(random));
}
