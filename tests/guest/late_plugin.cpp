/* C++ that a C program opens once gort is running, for late.c. */
#include "go.h"

#include <exception>

static void expect_rethrow_of(uint64_t number) {
    try {
        throw;
    } catch (uint64_t thrown) {
        CHECK_EQ(thrown, number);
    }
}

struct parks_while_unwinding {
    ~parks_while_unwinding() {
        gort_sleep(GORT_MICROSECOND);
        CHECK_EQ(std::uncaught_exceptions(), 1);
    }
};

extern "C" void throw_and_park(void * /*unused*/) {
    for (int round = 0; round < 3; round++) {
        CHECK(!std::current_exception());
        try {
            parks_while_unwinding guard;
            throw gort_id();
        } catch (uint64_t) {
            gort_yield();
            gort_sleep(GORT_MICROSECOND);
            CHECK_EQ(std::uncaught_exceptions(), 0);
            expect_rethrow_of(gort_id());
        }
    }
}

extern "C" void park_without_exceptions(void *gate) {
    try {
        gort_waitgroup_wait(static_cast<gort_waitgroup *>(gate));
    } catch (...) {
        FAIL("nothing was thrown");
    }
}

extern "C" void panic_in_a_try(void *destroyed) {
    struct counts {
        int *count;
        ~counts() {
            gort_yield();
            ++*count;
        }
    };
    try {
        counts guard{static_cast<int *>(destroyed)};
        gort_panic("from the plug-in");
    } catch (...) {
        FAIL("a handler ran");
    }
}
