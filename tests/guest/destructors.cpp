/* A recovered panic and gort_exit run destructors, in order with deferred calls, and end the
 * process at no frame. Whatever runs adds a letter to a log. Most cases are tried with both ways
 * out. */
#include "go.h"

#include <cstdlib>
#include <exception>
#include <gort.hpp>
#include <string>

#define FRAME __attribute__((noinline)) static void

/* frames.c, compiled in three ways. Each defers note(letter), and calls fn(NULL). */
extern "C" {
void in_plain_c(gort_fn note, const char *letter, gort_fn fn);
void in_c_with_exceptions(gort_fn note, const char *letter, gort_fn fn);
void in_c_without_tables(gort_fn note, const char *letter, gort_fn fn);
}

static std::string log_text;
static bool exits;

static void note(void *letter) {
    gort_yield();
    log_text += static_cast<const char *>(letter);
}

static void *letter(const char *text) {
    return const_cast<char *>(text);
}

struct noted {
    const char *text;
    ~noted() {
        note(letter(text));
    }
};

static void leave_now(void * /*unused*/) {
    if (exits) {
        gort_exit();
    }
    gort_panic("left");
}

/* The compiler can neither inline it nor see that it does not return. */
static gort_fn volatile leave = leave_now;

static void recover_from(void *body) {
    char message[16] = "";
    noted outside{"."};
    CHECK(gort_recover(*static_cast<gort_fn *>(body), nullptr, message, sizeof message));
    CHECK(!exits);
    CHECK_STR(message, "left");
    CHECK_EQ(std::uncaught_exceptions(), 0);
    CHECK(!std::current_exception());
}

static void check_one(gort_fn body, bool by_exit, const std::string &expected) {
    std::terminate_handler before = std::get_terminate();
    exits = by_exit;
    log_text.clear();
    run_many(1, recover_from, &body);
    CHECK_STR(log_text.c_str(), expected.c_str());
    CHECK(std::get_terminate() == before);
}

static void check_both(gort_fn body, const std::string &expected) {
    check_one(body, false, expected + ".");
    check_one(body, true, expected + ".");
}

/* ---- Order ---- */

FRAME innermost(void * /*unused*/) {
    GORT_DEFER(note, letter("b"));
    noted first{"a"};
    leave(nullptr);
}

FRAME through_c(void * /*unused*/) {
    noted last{"g"};
    GORT_DEFER(note, letter("f"));
    noted next{"e"};
    in_plain_c(note, "d", [](void *) { in_c_with_exceptions(note, "c", innermost); });
}

TEST(destructors_and_deferred_calls_run_newest_first) {
    check_both(through_c, "abc+defg");
}

TEST_PLAIN(a_plain_threads_panic_runs_destructors, "procs=1") {
    CHECK(gort_recover(through_c, nullptr, nullptr, 0));
    CHECK_STR(log_text.c_str(), "abc+defg");
}

static gort::mutex lock;

TEST(a_panic_of_gorts_own_leaves_no_lock_held, "procs=1") {
    gort_fn body = [](void *) {
        std::lock_guard<gort::mutex> held(lock);
        gort::semaphore(1).release();
    };
    CHECK(gort_recover(body, nullptr, nullptr, 0));
    CHECK(lock.try_lock());
}

static int levels;

FRAME on_deeper_segments(void * /*unused*/) {
    noted own{"d"};
    if (++levels % 4 == 0) {
        leave(nullptr);
    }
    in_plain_c(note, "c", [](void *) { gort_grow_stack(16 << 20, on_deeper_segments, nullptr); });
}

TEST(they_run_across_stack_segments) {
    check_both(on_deeper_segments, "dcdcdcd");
}

TEST(they_run_across_a_call_on_the_thread_stack, "native") {
    check_both(
        [](void *) {
            noted home{"h"};
            gort_call_on_thread_stack(through_c, nullptr);
        },
        "abc+defgh");
}

TEST(a_group_is_cancelled_and_joined) {
    check_both(
        [](void *) {
            gort::group group;
            group.go([] {
                noted member{"m"};
                gort::sleep(gort::forever);
            });
            leave(nullptr);
        },
        "m");
}

TEST(a_member_of_a_group_may_exit) {
    exits = true;
    gort::group group;
    group.go([] {
        noted member{"m"};
        leave(nullptr);
    });
    CHECK_EQ(group.join(), 0);
    CHECK_STR(log_text.c_str(), "m");
}

/* ---- Frames in the way ---- */

template <gort_fn obstacle> FRAME around(void * /*unused*/) {
    noted outer{"z"};
    gort_fn volatile unseen = obstacle;
    unseen(nullptr);
}

FRAME in_noexcept(void * /*unused*/) noexcept {
    in_plain_c(note, "c", innermost);
}

__attribute__((always_inline)) static inline void inlined() {
    GORT_DEFER(note, letter("c"));
    innermost(nullptr);
}

/* gcc gives these two a pad that looks like any other, and ends in std::terminate. */
FRAME in_noexcept_with_a_pad(void * /*unused*/) noexcept {
    inlined();
}

FRAME in_noexcept_with_a_try(void * /*unused*/) noexcept {
    try {
        inlined();
    } catch (int) {
        FAIL("a handler ran");
    }
}

TEST(a_noexcept_frame_is_passed) {
    check_both(around<in_noexcept>, "abcz");
    check_both(around<in_noexcept_with_a_pad>, "abcz");
    check_both(around<in_noexcept_with_a_try>, "abcz");
}

FRAME in_catch_all(void * /*unused*/) {
    GORT_DEFER(note, letter("d"));
    try {
        noted inside{"c"};
        innermost(nullptr);
    } catch (...) {
        FAIL("a handler ran");
    }
}

FRAME in_typed_catch(void * /*unused*/) {
    noted outside{"c"};
    try {
        innermost(nullptr);
    } catch (const std::exception &) {
        FAIL("a handler ran");
    }
}

TEST(no_handler_runs) {
    check_both(around<in_catch_all>, "abcdz");
    check_both(around<in_typed_catch>, "abcz");
}

FRAME in_a_catch_block(void * /*unused*/) {
    try {
        try {
            throw noted{"c"};
        } catch (const noted &) {
            innermost(nullptr);
        }
    } catch (...) {
        FAIL("a handler ran");
    }
}

TEST(a_catch_block_that_is_left_destroys_its_exception) {
    check_both(around<in_a_catch_block>, "abcz");
}

TEST(an_exception_caught_outside_can_still_be_rethrown, "procs=1") {
    try {
        try {
            throw 7;
        } catch (int) {
            CHECK(gort_recover(around<in_a_catch_block>, nullptr, nullptr, 0));
            throw;
        }
    } catch (int number) {
        CHECK_EQ(number, 7);
    }
}

TEST(beyond_a_frame_without_tables_the_deferred_calls_are_made) {
    gort_fn body = [](void *) {
        GORT_DEFER(note, letter("d"));
        in_c_without_tables(note, "c", innermost);
    };
    check_one(body, false, "abcd.");
    check_one(body, true, "abcd");
}

/* Each frame of a deep recursion has its own values, and abandoning one must bring them back. */
FRAME recurse(int depth, double weight, long *total);

FRAME recurse_in_noexcept(int depth, double weight, long *total) noexcept {
    recurse(depth - 1, weight + 1, total);
}

static void recurse(int depth, double weight, long *total) {
    struct adds {
        int depth;
        double weight;
        long *total;
        __attribute__((always_inline)) ~adds() {
            *total += depth + 1000000 * static_cast<long>(weight);
        }
    } on_the_way_out{depth, weight, total};
    void (*volatile unseen)(int, double, long *) = recurse_in_noexcept;
    depth > 0 ? unseen(depth, weight, total) : leave(nullptr);
}

TEST(the_callers_of_abandoned_frames_get_their_registers, "procs=1") {
    long total = 0;
    CHECK(gort_recover([](void *sum) { recurse(99, 0, static_cast<long *>(sum)); }, &total, nullptr,
                       0));
    CHECK_EQ(total, 4950 * 1000001L);
}

/* ---- Destructors that make trouble ---- */

struct leaves {
    ~leaves() {
        leave(nullptr);
    }
};

FRAME leave_twice(void * /*unused*/) {
    GORT_DEFER(note, letter("c"));
    leaves again;
    innermost(nullptr);
}

FRAME leave_from_c_twice(void * /*unused*/) {
    in_c_with_exceptions(leave, "", innermost);
}

TEST(a_destructor_or_a_deferred_call_may_panic_or_exit_too) {
    check_both(around<leave_twice>, "abcz");
    check_both(around<leave_from_c_twice>, "abz");
}

struct recovers {
    ~recovers() {
        CHECK_EQ(std::uncaught_exceptions(), 1);
        gort_fn body = [](void *) {
            noted own{"c"};
            gort_panic("inner");
        };
        CHECK(gort_recover(body, nullptr, nullptr, 0));
        try {
            throw 1;
        } catch (...) {
            note(letter("d"));
        }
    }
};

TEST(a_destructor_may_recover_and_catch) {
    check_both(
        [](void *) {
            noted last{"e"};
            recovers inner;
            innermost(nullptr);
        },
        "abcde");
}

struct waits_for_ever {
    ~waits_for_ever() {
        CHECK_EQ(gort_go([](void *) { std::terminate(); }, nullptr), 0);
        gort::sleep(gort::forever);
    }
};

CHILD(terminate_beside_a_panic) {
    std::set_terminate([] { std::_Exit(7); });
    gort_fn body = [](void *) {
        waits_for_ever guard;
        leave(nullptr);
    };
    gort_recover(body, nullptr, nullptr, 0);
}

TEST_PLAIN(other_goroutines_still_reach_the_terminate_handler, "procs=1") {
    CHECK_EQ(RUN_CHILD(terminate_beside_a_panic).status, 7);
}

static void panic_often(void *count) {
    gort_fn body = [](void *own) {
        try {
            std::lock_guard<gort::mutex> held(lock);
            ++*static_cast<int *>(own);
            gort_yield();
            leave(nullptr);
        } catch (...) {
            FAIL("a handler ran");
        }
    };
    for (int i = 0; i < 20; i++) {
        CHECK(gort_recover(body, count, nullptr, 0));
    }
}

TEST(many_goroutines_unwind_at_once) {
    std::terminate_handler before = std::get_terminate();
    int count = 0;
    run_many(20, panic_often, &count);
    CHECK_EQ(count, 400);
    CHECK(std::get_terminate() == before);
}
