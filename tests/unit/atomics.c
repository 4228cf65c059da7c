/* What the lock-free protocols assume of the processor, which may be an emulator. */
#include "go.h"

#undef COUNT_OF /* the runtime has its own */
#include "base/compiler.h"

enum { STEPS = 1 << 20, ROUNDS = 3 };

static struct side {
    OWN_CACHE_LINE atomic_int step;
    OWN_CACHE_LINE int saw[STEPS + 1]; /* the other's step, just after each of its own */
} sides[2];

static void *publish_and_look(void *arg) {
    struct side *own = arg;
    struct side *other = &sides[own == sides];
    for (int step = 1; step <= STEPS; step++) {
        atomic_store(&own->step, step);
        own->saw[step] = atomic_load(&other->step);
    }
    return NULL;
}

/* Otherwise a thief and an owner could both take one goroutine, or a wake-up could be lost. */
TEST_PLAIN(of_two_that_store_and_then_load_one_sees_the_other) {
    for (int round = 0; round < ROUNDS; round++) {
        sides[0].step = sides[1].step = 0;
        pthread_t thread = thread_start(publish_and_look, &sides[1]);
        publish_and_look(&sides[0]);
        thread_join(thread);
        for (int step = 1; step <= STEPS && sides[0].saw[step] < STEPS; step++) {
            int missed = sides[0].saw[step] + 1;
            CHECK_GE(sides[1].saw[missed], step);
        }
    }
}
