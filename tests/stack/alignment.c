/* The copy of a goroutine's argument is aligned as its type requires. */
#include "go.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static gort_waitgroup wg;

/* An argument is its alignment, and then filler up to that size. */
static void check_copy(void *arg) {
    const unsigned char *bytes = arg;
    size_t alignment;
    memcpy(&alignment, arg, sizeof alignment);
    CHECK_EQ((uintptr_t)arg % alignment, 0);
    for (size_t i = sizeof alignment; i < alignment; i++) {
        CHECK_EQ(bytes[i], 7);
    }
    gort_waitgroup_done(&wg);
}

TEST(for_every_alignment_with_and_without_a_name, "procs=2") {
    for (size_t alignment = 8; alignment <= 8192; alignment *= 2) {
        char *arg = memset(aligned_alloc(alignment, alignment), 7, alignment);
        memcpy(arg, &alignment, sizeof alignment);
        for (size_t i = 0; i < 8; i++) {
            gort_waitgroup_add(&wg, 2);
            CHECK_EQ(gort_go_copy(check_copy, arg, alignment), 0);
            gort_attr attr = {.name = &"a long name"[i], .arg_size = alignment};
            CHECK_EQ(gort_go_with(&attr, check_copy, arg), 0);
        }
        free(arg);
    }
    gort_waitgroup_wait(&wg);
}
