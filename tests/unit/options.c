/* The settings: what is accepted, and what is said about the rest. */
#include "base/options.h"
#include "base/report.h"
#include "os/cpus.h"
#include "test.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KIB = 1024, MIB = 1024 * KIB, US = 1000, MS = 1000 * US };

static int machine_cpus = 6;
static int warning_count;
static char warning[1024];

int gort__os_cpu_count(const char *root) {
    CHECK_STR(root, "");
    return machine_cpus;
}

void gort__warn(const char *format, ...) {
    va_list args;
    va_start(args, format);
    CHECK_LT(vsnprintf(warning, sizeof warning, format, args), sizeof warning);
    va_end(args);
    warning_count++;
}

/* Loads an environment that has only this variable. */
static struct options load(const char *name, const char *value, int expected_warnings) {
    CHECK_EQ(clearenv(), 0);
    CHECK_EQ(setenv(name, value, 1), 0);
    warning_count = 0;
    gort__options_load();
    if (warning_count != expected_warnings)
        FAIL("%s=\"%s\" gave %d warnings; the last: %s", name, value, warning_count, warning);
    return gort__options;
}

static struct options accepted(const char *name, const char *value) {
    return load(name, value, 0);
}

static void check_defaults(struct options options) {
    CHECK_EQ(options.maxprocs, machine_cpus);
    CHECK_EQ(options.stack_size, 0);
    CHECK_EQ(options.preempt_signal, SIGURG);
    CHECK_EQ(options.slice_ns, 10 * MS);
    CHECK_EQ(options.schedtrace_ms, 0);
    CHECK(options.trace_path == NULL);
    CHECK(options.guard_markers);
    CHECK(!options.async_preempt_off && !options.sched_detail);
    CHECK(!options.lock_cycles && !options.shuffle);
}

/* Each value gets one warning, which names the variable and has `hint`, and changes nothing. */
static void check_refused(const char *name, const char *hint, const char *const *values) {
    for (; *values; values++) {
        check_defaults(load(name, *values, 1));
        CHECK_CONTAINS(warning, name);
        CHECK_CONTAINS(warning, hint);
    }
}
#define CHECK_REFUSED(name, hint, ...) \
    check_refused(name, hint, (const char *const[]){__VA_ARGS__, NULL})

TEST_PLAIN(an_empty_variable_is_an_absent_one) {
    check_defaults(accepted("UNRELATED", "1"));
    check_defaults(accepted("GORT_MAXPROCS", ""));
    check_defaults(accepted("GORT_TRACE", " \t"));
    check_defaults(accepted("GORT_DEBUG", " , ,"));
}

TEST_PLAIN(maxprocs_is_from_1_to_1024) {
    CHECK_EQ(accepted("GORT_MAXPROCS", "1").maxprocs, 1);
    CHECK_EQ(accepted("GORT_MAXPROCS", " 010\r\n").maxprocs, 10);
    CHECK_EQ(accepted("GORT_MAXPROCS", "1024").maxprocs, 1024);
    CHECK_REFUSED("GORT_MAXPROCS", "1 to 1024", "0", "-1", "1025", "two", "2x", "2 2", "1.5",
                  "4294967298", "18446744073709551618");
    machine_cpus = 4096;
    CHECK_EQ(accepted("GORT_MAXPROCS", "").maxprocs, 1024);
}

TEST_PLAIN(sizes_are_read_as_people_write_them) {
    static const char *const half_a_mebibyte[] = {"524288", "524288 B",  "512k",
                                                  "512K",   " 512 KiB ", "512kB",
                                                  "0.5M",   ".5mb",      "0.500000000001m"};
    for (size_t i = 0; i < sizeof half_a_mebibyte / sizeof *half_a_mebibyte; i++)
        CHECK_EQ(accepted("GORT_STACK_SIZE", half_a_mebibyte[i]).stack_size, 512 * KIB);
    CHECK_EQ(accepted("GORT_STACK_SIZE", "1 GiB").stack_size, 1024 * MIB);
    CHECK_EQ(accepted("GORT_STACK_SIZE", "1").stack_size, 16 * KIB);
    CHECK_REFUSED("GORT_STACK_SIZE", "256k", "big", "k", ".", "1.k", "-64k", "64kk", "6 4k", "1e6",
                  "1073741825", "1.1g", "18014398509481985k", "17179869183.9999999999g");
}

TEST_PLAIN(the_signal_is_a_name_or_a_number) {
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", "SIGUSR1").preempt_signal, SIGUSR1);
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", " usr2 ").preempt_signal, SIGUSR2);
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", "10").preempt_signal, SIGUSR1);
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", "40").preempt_signal, 40);
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", "RTMIN").preempt_signal, SIGRTMIN);
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", "SIGRTMIN + 3").preempt_signal, SIGRTMIN + 3);
    CHECK_EQ(accepted("GORT_PREEMPT_SIGNAL", "sigrtmax-1").preempt_signal, SIGRTMAX - 1);
    CHECK_REFUSED("GORT_PREEMPT_SIGNAL", "SIGUSR1", "0", "9", "11", "32", "65", "4294967306", "SIG",
                  "SIGKILL", "SEGV", "SIGQUIT", "RTMIN-1", "RTMAX+1", "RTMIN+40", "RTMAX-54",
                  "RTMIN+", "RTMIN+4294967296");
}

TEST_PLAIN(the_trace_path_is_copied) {
    const char *path = accepted("GORT_TRACE", " My Traces/a,b.json ").trace_path;
    memset(getenv("GORT_TRACE"), 'x', 5);
    CHECK_STR(path, "My Traces/a,b.json");

    static char long_path[4097];
    memset(long_path, 'a', 4095);
    CHECK_STR(accepted("GORT_TRACE", long_path).trace_path, long_path);
    long_path[4095] = 'a';
    CHECK_REFUSED("GORT_TRACE", "4096", long_path);
}

TEST_PLAIN(each_debug_switch_sets_its_own_field) {
    CHECK(accepted("GORT_DEBUG", "asyncpreemptoff=1").async_preempt_off);
    CHECK(accepted("GORT_DEBUG", "scheddetail = TRUE").sched_detail);
    CHECK(accepted("GORT_DEBUG", "LockCycles").lock_cycles);
    CHECK(!accepted("GORT_DEBUG", "guardmarkers=off").guard_markers);
    check_defaults(accepted("GORT_DEBUG", "asyncpreemptoff=0,scheddetail=no,guardmarkers=1"));
    CHECK_REFUSED("GORT_DEBUG", "0 or 1", "lockcycles=2", "guardmarkers=maybe", "scheddetail=1=1");
}

TEST_PLAIN(the_slice_is_a_duration_with_a_floor) {
    CHECK_EQ(accepted("GORT_DEBUG", "slice=2.5 ms").slice_ns, 2500 * US);
    CHECK_EQ(accepted("GORT_DEBUG", "slice=1s").slice_ns, 1000 * MS);
    CHECK_EQ(accepted("GORT_DEBUG", "slice=300\xc2\xb5s").slice_ns, 300 * US);
    CHECK_EQ(accepted("GORT_DEBUG", "slice=200000ns").slice_ns, 200 * US);
    CHECK_EQ(accepted("GORT_DEBUG", "slice=1us").slice_ns, 100 * US);
    CHECK_REFUSED("GORT_DEBUG", "10ms", "slice", "slice=5", "slice=-1ms", "slice=3601s",
                  "slice=18446744074s");
}

TEST_PLAIN(schedtrace_is_milliseconds_or_a_duration) {
    CHECK_EQ(accepted("GORT_DEBUG", "schedtrace=250").schedtrace_ms, 250);
    CHECK_EQ(accepted("GORT_DEBUG", "schedtrace=2s").schedtrace_ms, 2000);
    CHECK_EQ(accepted("GORT_DEBUG", "schedtrace=10us").schedtrace_ms, 1);
    CHECK_REFUSED("GORT_DEBUG", "milliseconds", "schedtrace", "schedtrace=-1",
                  "schedtrace=3600001");
}

TEST_PLAIN(any_64_bit_seed_turns_shuffling_on) {
    CHECK(accepted("GORT_DEBUG", "shuffle=0").shuffle);
    CHECK(accepted("GORT_DEBUG", "shuffle=18446744073709551615").shuffle_seed == UINT64_MAX);
    CHECK_REFUSED("GORT_DEBUG", "seed", "shuffle", "shuffle=18446744073709551616");
}

TEST_PLAIN(an_unknown_key_lists_the_known_ones) {
    CHECK_REFUSED(
        "GORT_DEBUG",
        "asyncpreemptoff, guardmarkers, lockcycles, scheddetail, schedtrace, shuffle, slice",
        "sched=1", "slices=1ms", "=1");
}

TEST_PLAIN(a_bad_key_leaves_the_others_and_the_last_wins) {
    struct options options = load("GORT_DEBUG", "slice=1ms, nope=1 ,lockcycles=1,slice=2ms,", 1);
    CHECK_CONTAINS(warning, "\"nope\"");
    CHECK(options.lock_cycles);
    CHECK_EQ(options.slice_ns, 2 * MS);
}

TEST_PLAIN(a_warning_is_one_short_line_whatever_the_value) {
    load("GORT_MAXPROCS", "a\n\033[2J%s\xff", 1);
    CHECK_CONTAINS(warning, "\"a??[2J%s?\"");

    static char long_value[5000];
    memset(long_value, 'z', sizeof long_value - 1);
    load("GORT_MAXPROCS", long_value, 1);
    CHECK_CONTAINS(warning, "zzz...\"");
    CHECK_LT(strlen(warning), 200);
}
