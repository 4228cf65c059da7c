/* gort.hpp. */
#include "go.h"

#include <gort.hpp>

#include <array>
#include <shared_mutex>

using namespace std::chrono_literals;

namespace {

std::atomic<int> alive;

/* Notices a leak, a second destruction, and a move that was only a copy of its bytes. */
struct tracked {
    explicit tracked(int n) : number(n) {
        alive++;
    }
    tracked(tracked &&other) noexcept : tracked(std::exchange(other.number, -1)) {}
    tracked &operator=(tracked &&other) noexcept {
        number = std::exchange(other.number, -1);
        return *this;
    }
    ~tracked() {
        CHECK(std::exchange(self, nullptr) == this);
        alive--;
    }

    int number;
    tracked *self = this;
};

template <typename T> T value_of(gort::result<T> result) {
    if (!result) {
        FAIL("no value, but the error %d", result.error());
    }
    return std::move(*result);
}

template <typename Error, typename F> std::string thrown_by(F fn) {
    try {
        fn();
    } catch (const Error &error) {
        return error.what();
    }
    FAIL("nothing was thrown");
}

} // namespace

// NOLINTBEGIN(bugprone-use-after-move): these cases are about what a move leaves behind

TEST(a_goroutine_owns_its_lambda_however_it_ends) {
    gort::chan<int> numbers;
    gort::go([numbers, t = tracked(1)] { numbers.send(t.number); });
    CHECK_EQ(value_of(numbers.recv()), 1);
    gort::go([&numbers, n = 2]() mutable { numbers.send(++n); });
    CHECK_EQ(value_of(numbers.recv()), 3);
    gort::go([t = tracked(0)] { gort_exit(); });
    gort_attr wrong{};
    wrong.flags = ~uint64_t{0};
    std::string what = thrown_by<std::system_error>([&] { gort::go(wrong, [t = tracked(0)] {}); });
    CHECK_CONTAINS(what.c_str(), "gort::go");
    WAIT_UNTIL(alive == 0 && stats_now().goroutines == 1);
}

TEST(elements_are_moved_and_destroyed_once) {
    for (int capacity : {0, 3}) {
        gort::chan<tracked> ch(capacity);
        gort::group senders;
        senders.go([ch] {
            for (int i = 0; i < 200; i++) {
                CHECK_EQ(ch.send(tracked(i)), 0);
            }
            ch.close();
        });
        int next = 0;
        while (auto t = ch.recv()) {
            CHECK_EQ(t->number, next++);
        }
        CHECK_EQ(next, 200);
        CHECK_EQ(ch.recv().error(), -EPIPE);
    }
    gort::chan<tracked>(1).send(tracked(0)); /* left in the buffer */
    CHECK_EQ(alive, 0);
}

TEST(a_send_that_fails_gives_the_value_back) {
    gort::chan<std::string> ch(1);
    const std::string original(100, 'x');
    CHECK_EQ(ch.send(original), 0);
    std::string text = original;
    CHECK_EQ(ch.send(std::move(text), gort::no_wait), -EAGAIN);
    CHECK_EQ(ch.send(std::move(text), 1ms), -ETIMEDOUT);
    {
        gort::with_deadline limit(1ms);
        CHECK_EQ(ch.send(std::move(text)), -ECANCELED);
    }
    ch.close();
    CHECK_EQ(ch.send(std::move(text)), -EPIPE);
    CHECK(text == original && value_of(ch.recv()) == original);
}

TEST(elements_may_be_huge_aligned_or_shared_with_c, "procs=2") {
    struct alignas(128) aligned {
        int n;
    };
    gort::chan<aligned> wide(1);
    CHECK_EQ(wide.send(aligned{7}), 0);
    auto received = wide.recv();
    CHECK(received && received->n == 7);

    static std::array<char, 65536> big = {'b'};
    gort::chan<decltype(big)> bigs(1);
    CHECK_EQ(bigs.send(big), 0);
    auto copy = bigs.recv();
    CHECK(copy && *copy == big);

    gort_timer *timer = gort_timer_new(0, 0);
    CHECK(gort::chan<gort_time>::share(gort_timer_chan(timer)).recv());
    CHECK(gort_recover([](void *ch) { gort::chan<char>::share(static_cast<gort_chan *>(ch)); },
                       gort_timer_chan(timer), nullptr, 0));
    gort_timer_free(timer);
}

TEST(select_runs_one_handler_and_gives_back_what_it_did_not_send) {
    gort::chan<tracked> out(1), never = nullptr;
    gort::chan<std::string> in(1);
    tracked first(1), second(2);
    auto refuse = [](auto &&...) { FAIL("the wrong case"); };
    int result = 1;
    CHECK_EQ(gort::select(in.on_recv(refuse), never.on_send(std::move(second), refuse),
                          out.on_send(std::move(first), [&](int error) { result = error; })),
             2);
    CHECK(result == 0 && first.number == -1 && second.number == 2);
    CHECK_EQ(gort::select_until(1ms, out.on_send(std::move(second), refuse)), -ETIMEDOUT);
    CHECK_EQ(gort::select_until(gort::no_wait), -EAGAIN);

    in.send("word");
    auto expect_word = [&](gort::result<std::string> word) {
        CHECK(value_of(std::move(word)) == "word" && second.number == 2);
    };
    CHECK_EQ(gort::select(in.on_recv(expect_word), out.on_send(std::move(second), refuse)), 0);

    out.close();
    gort::select(out.on_send(std::move(second), [&](int error) { result = error; }));
    CHECK(result == -EPIPE && second.number == 2);
    thrown_by<std::invalid_argument>([&] {
        gort::select(out.on_send(std::move(second), refuse),
                     out.on_send(std::move(second), refuse));
    });

    gort::context ctx = gort::context().child(1ms);
    CHECK_EQ(gort::select(in.on_recv(refuse), ctx.on_done([&] { result = ctx.error(); })), 1);
    CHECK_EQ(result, -ETIMEDOUT);
}

// NOLINTEND(bugprone-use-after-move)

TEST(durations_of_any_size_make_sensible_deadlines, "procs=1") {
    auto ns = [](gort::deadline until) { return gort_time(until).ns; };
    using clock = std::chrono::steady_clock;
    CHECK_EQ(ns(std::chrono::hours::max()), INT64_MAX);
    CHECK_EQ(ns(clock::time_point::max()), INT64_MAX);
    CHECK_NE(ns(clock::time_point::min()), ns(gort::no_wait));
    int64_t before = gort_now().ns, now = ns(clock::now());
    CHECK(before <= now && now <= gort_now().ns);
    CHECK_GE(ns(1.5s), before + 1500 * GORT_MILLISECOND);
    CHECK_EQ(gort::sleep(std::chrono::hours::min()), 0);
    CHECK_EQ(gort::sleep(gort::no_wait), 0);
}

TEST(a_scope_is_undone_by_an_exception_or_a_panic) {
    gort::context outer = gort::context().child();
    gort::with_context under(outer);
    gort_ctx *before = gort_ctx_current();
    thrown_by<std::runtime_error>([] {
        gort::with_deadline limit(1ms);
        CHECK_EQ(gort::sleep(gort::forever), -ECANCELED);
        throw std::runtime_error("late");
    });
    gort_fn panics = [](void *) {
        gort::with_deadline limit(0s);
        gort_panic("late");
    };
    CHECK(gort_recover(panics, nullptr, nullptr, 0));
    CHECK(gort_ctx_current() == before && !gort::cancelled());
    outer.cancel();
    CHECK(gort::cancelled());
    gort::shield cleanup(1h);
    CHECK_EQ(gort::sleep(1us), 0);
}

TEST(the_first_exception_cancels_the_group_and_reaches_the_joiner) {
    gort::group group;
    for (int i = 0; i < 10; i++) {
        group.go([t = tracked(i)] {
            CHECK_EQ(gort::sleep(1h), -ECANCELED);
            throw std::logic_error("a consequence");
        });
    }
    group.go([&group] { group.go([] { throw std::runtime_error("the cause"); }); });
    CHECK(thrown_by<std::runtime_error>([&] { group.join(); }) == "the cause");
    CHECK_EQ(alive, 0);
    thrown_by<std::logic_error>([&] { group.go([] {}); });
}

TEST(a_result_that_comes_first_is_the_failure) {
    gort::group group(2);
    group.go([] {
        gort::sleep(1h);
        throw std::logic_error("a consequence");
    });
    group.go([] { return 7; });
    CHECK_EQ(group.join(), 7);
    CHECK_EQ(group.ctx().error(), -ECANCELED);
}

TEST(a_group_that_is_not_joined_loses_nothing) {
    std::string what = thrown_by<std::runtime_error>([] {
        gort::group group;
        group.go([] { throw std::runtime_error("from a member"); });
    });
    CHECK(what == "from a member");

    int slept = 0;
    what = thrown_by<std::runtime_error>([&] {
        gort::group group;
        group.go([&] {
            slept = gort::sleep(1h);
            throw std::logic_error("a consequence");
        });
        throw std::runtime_error("from the block");
    });
    CHECK(what == "from the block" && slept == -ECANCELED);
}

TEST(locks_can_be_tried_and_given_a_deadline) {
    gort::mutex mutex;
    std::unique_lock held(mutex, 1h);
    CHECK(held.owns_lock());
    CHECK_EQ(mutex.lock(1ms), -ETIMEDOUT);
    CHECK(!std::unique_lock(mutex, std::chrono::steady_clock::now()).owns_lock());

    gort::shared_mutex shared;
    std::shared_lock reading(shared, std::try_to_lock);
    CHECK(reading.owns_lock() && !shared.try_lock());
    reading.unlock();
    std::unique_lock writing(shared, std::try_to_lock);
    CHECK(writing.owns_lock() && !shared.try_lock_shared());
}

TEST(locks_suit_the_standard_guards) {
    gort::mutex a, b;
    gort::shared_mutex shared;
    gort::condition_variable changed;
    gort::semaphore one(1);
    int counts[3] = {};
    auto add_slowly = [](int &count) {
        int before = count;
        gort_yield();
        count = before + 1;
    };
    gort::group group;
    for (int i = 0; i < 20; i++) {
        group.go([&] {
            {
                std::lock_guard writing(shared);
                add_slowly(counts[0]);
            }
            std::shared_lock reading(shared);
            CHECK_EQ(one.acquire(), 0);
            add_slowly(counts[1]);
            one.release();
            std::scoped_lock both(a, b);
            add_slowly(counts[2]);
            changed.notify_all();
        });
    }
    std::unique_lock lock(a);
    CHECK_EQ(changed.wait(lock, [&] { return counts[2] == 20; }), 0);
    CHECK_EQ(changed.wait(
                 lock, [] { return false; }, 1ms),
             -ETIMEDOUT);
    CHECK(counts[0] == 20 && counts[1] == 20);
}

TEST_PLAIN(descriptors_and_the_rest_free_themselves, "procs=2") {
    {
        CHECK_EQ(gort::listen("no such network", "").error(), -EINVAL);
        gort::fd listener = gort::listen("tcp", "127.0.0.1:0");
        gort_addr bound;
        char address[128];
        CHECK_EQ(gort_local_addr(listener.get(), &bound), 0);
        CHECK_GT(gort_addr_format(&bound, address, sizeof address), 0);
        gort::group group;
        group.go([conn = gort::dial("tcp", address)] { return conn.write("one\ntwo"); });
        gort::fd conn = listener.accept();
        listener = gort::fd();
        gort::reader input(conn);
        CHECK(value_of(input.until('\n')) == "one\n");
        CHECK(value_of(input.take(10)) == "two");
        auto end = input.until('\n');
        CHECK(!end && end.error() == 0);
        CHECK_EQ(group.join(), 0);
    }
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST(a_limited_group_starts_nothing_after_a_failure) {
    int started = 0;
    gort::group group(1);
    for (int i = 0; i < 50; i++) {
        CHECK_EQ(group.go([&] { return ++started == 3 ? 7 : 0; }), i < 3);
    }
    CHECK_EQ(group.join(), 7);
    CHECK_EQ(started, 3);
}

TEST(a_local_is_each_goroutines_own_and_ends_with_it) {
    auto shared = std::make_shared<int>();
    gort::local<std::shared_ptr<int>> own;
    gort::group group;
    for (int i = 0; i < 10; i++) {
        group.go([&] {
            CHECK(*own == nullptr);
            *own = shared;
            gort_yield();
            CHECK(own->get() == shared.get());
        });
    }
    group.join();
    CHECK_EQ(shared.use_count(), 1);
}
