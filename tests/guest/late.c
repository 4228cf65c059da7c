/* A C program loads the C++ runtime after gort has started. Exceptions are still each goroutine's
 * own, whether the plug-in uses the shared libstdc++ or has a copy of its own. */
#include "go.h"

#include <dlfcn.h>

static gort_fn function_of(const char *path, const char *name) {
    gort_sleep(GORT_MICROSECOND);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    gort_fn function = plugin ? (gort_fn)dlsym(plugin, name) : NULL;
    CHECK(function != NULL);
    return function;
}

static void check_exceptions_and_panics(const char *path) {
    run_many(30, function_of(path, "throw_and_park"), NULL);
    int destroyed = 0;
    CHECK(gort_recover(function_of(path, "panic_in_a_try"), &destroyed, NULL, 0));
    CHECK_EQ(destroyed, 1);
}

TEST(the_shared_runtimes_exceptions_stay_with_their_goroutines) {
    CHECK(dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD) == NULL);
    check_exceptions_and_panics(SHARED_PATH);
}

TEST(it_need_not_be_the_first_library_that_is_opened) {
    CHECK(dlopen("libm.so.6", RTLD_NOW) != NULL);
    run_many(10, function_of(SHARED_PATH, "park_without_exceptions"), &(gort_waitgroup){0});
    check_exceptions_and_panics(SHARED_PATH);
}

static struct {
    void *caught;
    unsigned uncaught;
} * (*record)(void);

static void expect_none(void *unused) {
    (void)unused;
    CHECK_EQ(record()->uncaught, 0);
}

static void park_as_if_unwinding(void *unused) {
    record()->uncaught++;
    run_many(4, expect_none, unused);
    CHECK_EQ(record()->uncaught--, 1);
}

TEST(c_may_call_the_runtime_itself, "procs=1") {
    record = (__typeof__(record))(void (*)(void))function_of("libstdc++.so.6", "__cxa_get_globals");
    run_many(1, park_as_if_unwinding, NULL);
}

TEST(a_plugin_may_have_a_runtime_of_its_own) {
    check_exceptions_and_panics(STATIC_PATH);
}

TEST(a_crowd_with_no_exception_in_flight_takes_no_threads) {
    enum { CROWD = 1000 };
    gort_waitgroup gate = {0};
    gort_waitgroup all = {0};
    gort_waitgroup_add(&gate, 1);
    spawn_many(&all, CROWD, function_of(SHARED_PATH, "park_without_exceptions"), &gate);
    WAIT_UNTIL(stats_now().goroutines_waiting >= CROWD);
    CHECK_LT(stats_now().threads, CROWD / 10);
    gort_waitgroup_done(&gate);
    gort_waitgroup_wait(&all);
}
