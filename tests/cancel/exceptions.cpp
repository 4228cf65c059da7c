/* C++ exceptions through gort_call_cancellable and gort_call_on_thread_stack. */
#include "go.h"

#include <poll.h>
#include <stdexcept>

static void throw_error(void *) {
    gort_ctx_cancel(gort_ctx_current());
    throw std::runtime_error("thrown");
}

static void catch_from(int (*call)(gort_fn, void *)) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    gort_ctx *ctx = gort_ctx_current();
    uint64_t id = gort_id();
    try {
        call(throw_error, nullptr);
        FAIL("it returned");
    } catch (const std::runtime_error &error) {
        CHECK_STR(error.what(), "thrown");
    }
    CHECK(gort_ctx_current() == ctx);
    CHECK_EQ(gort_id(), id);
    CHECK_EQ(poll(nullptr, 0, 3), 0);
    gort_yield();
}

static void catch_from_both(void *) {
    catch_from(gort_call_cancellable);
    catch_from(gort_call_on_thread_stack);
}

TEST(an_exception_ends_either_call) {
    catch_from_both(nullptr);
    run_many(4, catch_from_both, nullptr);
}
