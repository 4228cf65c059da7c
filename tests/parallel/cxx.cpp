/* Tasks, loops and pipelines in gort.hpp. */
#include "go.h"

#include <gort.hpp>

#include <numeric>
#include <vector>

namespace {

template <typename F> std::string thrown_by(F fn) {
    try {
        fn();
    } catch (const std::exception &exception) {
        return exception.what();
    }
    return "nothing";
}

long fib(int n) {
    if (n < 2) {
        return n;
    }
    gort::task left([n] { return fib(n - 1); });
    long right = fib(n - 2);
    return left.join() + right;
}

} // namespace

TEST(a_task_returns_its_value) {
    CHECK_EQ(fib(20), 6765);
    gort::task boxed([] { return std::make_unique<int>(3); });
    CHECK_EQ(*boxed.join(), 3);
    int a = 0;
    int b = 0;
    int c = 0;
    gort::parallel_invoke([&] { a = 1; }, [&] { b = 2; }, [&] { c = 3; });
    CHECK_EQ(a * 100 + b * 10 + c, 123);
}

TEST(an_exception_reaches_the_joiner) {
    for (bool is_taken : {false, true}) {
        std::atomic<bool> has_begun{false};
        std::string what = thrown_by([&] {
            gort::task task([&] {
                has_begun = true;
                throw std::runtime_error("from a task");
            });
            WAIT_UNTIL(!is_taken || has_begun);
        });
        CHECK_STR(what.c_str(), "from a task");
    }
}

TEST(neither_an_exception_nor_a_panic_leaves_a_task_behind) {
    static int sum;
    static auto leave = [](void *panics) {
        std::vector<int> numbers(100, 1);
        gort::task task([&] {
            let_others_park();
            sum += std::accumulate(numbers.begin(), numbers.end(), 0);
        });
        gort_yield();
        if (panics) {
            gort_panic("from the forker");
        }
        throw std::runtime_error("from the forker");
    };
    CHECK(thrown_by([] { leave(nullptr); }) == "from the forker");
    CHECK(gort_recover(leave, &sum, nullptr, 0));
    CHECK_EQ(sum, 200);
}

TEST(loops_take_indices_pieces_and_ranges) {
    std::vector<std::size_t> numbers(1000);
    CHECK_EQ(gort::parallel_for(numbers.size(), [&](std::size_t i) { numbers[i] = i; }), 0);
    CHECK_EQ(gort::parallel_for(numbers, [](std::size_t &n) { n %= 10; }), 0);
    CHECK_EQ(gort::parallel_for(9, [](std::size_t from, std::size_t) { return from ? 0 : 4; }), 4);
    auto digits = gort::parallel_reduce(
        numbers, std::string(),
        [](std::size_t n) {
            gort_yield();
            return std::to_string(n);
        },
        std::plus<>());
    std::string wanted;
    for (int i = 0; i < 100; i++) {
        wanted += "0123456789";
    }
    CHECK(digits == wanted);

    auto throw_at_500 = [](std::size_t i) { return i == 500 ? throw std::range_error("500") : 0; };
    CHECK(thrown_by([&] { gort::parallel_for(1000, throw_at_500); }) == "500");
    CHECK(thrown_by([&] { gort::parallel_reduce(1000, 0, throw_at_500, std::plus<>()); }) == "500");
}

TEST(a_pipeline_moves_values_and_destroys_those_left_over) {
    auto token = std::make_shared<int>(0);
    int next = 0;
    int taken = 0;
    auto first = [&] {
        return next < 100 ? std::optional(std::make_unique<int>(next++)) : std::nullopt;
    };
    auto middle = [&](std::unique_ptr<int> n) {
        gort_yield();
        return std::pair(*n, token);
    };
    CHECK_EQ(gort::pipeline(8, first, middle, [&](auto item) { CHECK_EQ(item.first, taken++); }),
             0);
    CHECK_EQ(taken, 100);
    next = 0;
    auto refuse = [](const auto &) { throw std::runtime_error("last"); };
    CHECK(thrown_by([&] { gort::pipeline(8, first, middle, refuse); }) == "last");
    CHECK_EQ(token.use_count(), 1);
}
