/* The locks and streams of the C++ library. */
#include "keeps.h"

#include <gort.hpp>

#include <mutex>
#include <ostream>
#include <shared_mutex>

template <typename Guard, typename... Args> static bool keeps_under(Args... args) {
    typename Guard::mutex_type mutex;
    Guard guard(mutex, args...);
    CHECK(guard.owns_lock());
    return a_yield_keeps();
}

TEST(locks_that_know_their_owner_keep_the_thread, "procs=2") {
    CHECK(keeps_under<std::unique_lock<std::recursive_mutex>>());
    CHECK(keeps_under<std::unique_lock<std::shared_mutex>>());
    CHECK(keeps_under<std::shared_lock<std::shared_mutex>>());
    CHECK(!a_yield_keeps());
}

/* ThreadSanitizer does not know every lock that takes a clock. */
TEST(so_do_those_with_a_timeout, "procs=2", "native") {
    std::chrono::hours hour(1);
    CHECK(keeps_under<std::unique_lock<std::recursive_timed_mutex>>(hour));
    CHECK(keeps_under<std::unique_lock<std::shared_timed_mutex>>(hour));
    CHECK(keeps_under<std::shared_lock<std::shared_timed_mutex>>(hour));
    CHECK(!keeps_under<std::unique_lock<std::timed_mutex>>(hour));
    CHECK(!keeps_under<std::unique_lock<std::mutex>>());
}

namespace {

class waiting_buffer : public std::streambuf {
  public:
    explicit waiting_buffer(void *crowd) : crowd_(crowd) {}

  private:
    int_type overflow(int_type c) override {
        join_crowd(crowd_);
        return c;
    }

    void *crowd_;
};

} // namespace

static void wait_beneath_stream(void *crowd) {
    waiting_buffer buffer(crowd);
    std::ostream(&buffer) << 7;
}

TEST(a_crowd_beneath_streams_takes_no_threads, "heavy") {
    check_crowd_keeps_none(100000, wait_beneath_stream);
}

TEST(migration_is_allowed_by_function_or_variable, "procs=1") {
    static const int variable = 0;
    CHECK_EQ(gort::allow_migration(wait_beneath_stream), 0);
    CHECK_EQ(gort::allow_migration(&variable), 0);
}
