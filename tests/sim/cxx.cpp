/* gort.hpp under simulation. */
#include <gort-sim.h>
#include <gort.hpp>

#include <cstring>
#include <thread>

#include "test.h"

using namespace std::chrono_literals;
using std::chrono::steady_clock;

static void wait_by_the_steady_clock(void * /*unused*/) {
    gort_time start = gort_now();
    steady_clock::time_point point = steady_clock::now() + 30s;
    CHECK_EQ(gort::chan<int>().recv(point).error(), -ETIMEDOUT);
    CHECK_EQ(gort_since(start) / GORT_MILLISECOND, 30000);
    CHECK(steady_clock::now() >= point);
}

TEST_PLAIN(the_steady_clock_is_virtual_in_a_run_and_real_outside) {
    gort_sim_options options{};
    options.runs = 50;
    options.flags = GORT_SIM_TWICE;
    CHECK_EQ(gort_sim_run(&options, wait_by_the_steady_clock, nullptr, nullptr), 0);

    timespec real{};
    clock_gettime(CLOCK_MONOTONIC, &real);
    CHECK(steady_clock::now().time_since_epoch() >=
          std::chrono::seconds(real.tv_sec) + std::chrono::nanoseconds(real.tv_nsec));
}

static int slow_start() {
    gort_sleep(GORT_SECOND);
    return 7;
}

static void use_a_static(void * /*unused*/) {
    static const int number = slow_start();
    CHECK_EQ(number, 7);
}

static void use_the_cxx_library(void * /*unused*/) {
    auto start = std::chrono::system_clock::now();
    gort_waitgroup users{};
    gort_waitgroup_go(&users, use_a_static, nullptr);
    gort_waitgroup_go(&users, use_a_static, nullptr);
    gort_waitgroup_wait(&users);
    std::this_thread::sleep_for(1h);
    CHECK_EQ((std::chrono::system_clock::now() - start) / 1min, 60);
}

TEST_PLAIN(statics_sleeps_and_the_system_clock_follow_the_run) {
    CHECK_EQ(gort_sim_run(nullptr, use_the_cxx_library, nullptr, nullptr), 0);
}

static void wait_through_wrappers(void * /*unused*/) {
    gort::mutex mutex;
    {
        gort::with_deadline scope(1s);
        mutex.lock();
        GORT_DEFER_UNLOCK(mutex.get());
    }
    std::unique_lock lock(mutex);
    gort::chan<int>().send(1);
}

CHILD_PLAIN(deadlock) {
    CHECK_EQ(gort_sim_run(nullptr, wait_through_wrappers, nullptr, nullptr), GORT_SIM_DEADLOCK);
}

TEST_PLAIN(steps_through_wrappers_have_the_programs_lines, "native") {
    const char *report = RUN_CHILD(deadlock).err;
    for (const char *call :
         {"gort_mutex_lock", "gort_mutex_unlock", "gort_chan_new", "gort_chan_send_until"}) {
        CHECK_CONTAINS(report, call);
#ifdef HAS_SOURCE_LINES
        for (const char *at = report; (at = std::strstr(at + 1, call));) {
            std::string line(at, std::strcspn(at, "\n"));
            if (at[-1] == ' ') { /* a step, and not a frame of a goroutine */
                CHECK_CONTAINS(line.c_str(), " cxx.cpp:");
            }
        }
#endif
    }
}
