/* test.h: the test harness.
 *
 * A file holds many cases, each named for the promise it checks. CTest finds them by scanning the
 * source, so a case starts at the beginning of a line. It runs each in a process of its own, once
 * for each P count. By hand: `build/tests/chan/chan_test CASE GORT_MAXPROCS=2`.
 *
 *     TEST(close_wakes_receivers) { ... }
 *     TEST(a_million_can_park, "heavy", "GORT_DEBUG=guardmarkers=0") { ... }
 *
 * The strings after the name are options:
 *     heavy        a big case: labelled, at 2 Ps only by default, and native
 *     native       left out of sanitized and emulated builds
 *     procs=1,2    the P counts to run at, instead of 1, 2 and 8
 *     timeout=120  the seconds after which it counts as hung, instead of 60
 *     NAME=VALUE   an environment variable; GORT_DEBUG is added to, not replaced
 *     unset=NAME   removes one
 *
 * The harness starts no thread and catches no signal, so the runtime sees an ordinary process. */
#ifndef TEST_H
#define TEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Cases ---- */

/* Runs as the main goroutine, so that a deadlock fails at once. */
#define TEST(name, ...) TEST_DEFINE(name, test_in_goroutine, __VA_ARGS__)
/* Runs on the main thread, with the runtime not yet started. */
#define TEST_PLAIN(name, ...) TEST_DEFINE(name, test_on_thread, __VA_ARGS__)
/* The same two, for a body that CTest does not list because a case runs it as a child. */
#define CHILD(name, ...) TEST(name, __VA_ARGS__)
#define CHILD_PLAIN(name, ...) TEST_PLAIN(name, __VA_ARGS__)

struct test_case {
    const char *name;
    void (*body)(void);
    void (*runner)(void (*body)(void));
    const char *const *options; /* ends with NULL */
    struct test_case *next;
};
void test_register(struct test_case *test);
void test_in_goroutine(void (*body)(void));
void test_on_thread(void (*body)(void));

enum { TEST_MAX_OPTIONS = 15 };
#define TEST_DEFINE(name, runner, ...)                                                       \
    static void name(void);                                                                  \
    __attribute__((constructor, no_instrument_function)) static void register_##name(void) { \
        static const char *const options[TEST_MAX_OPTIONS + 2] = {"", __VA_ARGS__};          \
        static struct test_case test = {#name, name, runner, options + 1, NULL};             \
        test_register(&test);                                                                \
    }                                                                                        \
    static void name(void)

/* ---- Checks: from any goroutine or thread. A failure ends the process with status 1. ---- */

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) test_check(!!(condition), #condition, __FILE__, __LINE__)
/* Integers, each evaluated once and compared as int64_t. */
#define CHECK_EQ(a, b) TEST_COMPARE(a, ==, b, TEST_EQUAL)
#define CHECK_NE(a, b) TEST_COMPARE(a, !=, b, TEST_LESS | TEST_GREATER)
#define CHECK_LT(a, b) TEST_COMPARE(a, <, b, TEST_LESS)
#define CHECK_LE(a, b) TEST_COMPARE(a, <=, b, TEST_LESS | TEST_EQUAL)
#define CHECK_GT(a, b) TEST_COMPARE(a, >, b, TEST_GREATER)
#define CHECK_GE(a, b) TEST_COMPARE(a, >=, b, TEST_GREATER | TEST_EQUAL)
#define CHECK_STR(a, b) test_check_strings((a), (b), __FILE__, __LINE__)
#define CHECK_CONTAINS(text, part) test_check_contains((text), (part), __FILE__, __LINE__)
/* Ends the case as skipped. Only for what the kernel or the machine cannot do. */
__attribute__((noreturn)) void test_skip(const char *reason);

__attribute__((noreturn, format(printf, 3, 4))) void test_fail(const char *file, int line,
                                                               const char *format, ...);
void test_check_strings(const char *a, const char *b, const char *file, int line);
void test_check_contains(const char *text, const char *part, const char *file, int line);

static inline void test_check(bool holds, const char *source, const char *file, int line) {
    if (!holds) {
        test_fail(file, line, "%s", source);
    }
}

enum { TEST_LESS = 1, TEST_EQUAL = 2, TEST_GREATER = 4 };
#define TEST_COMPARE(a, op, b, allowed) \
    test_compare((int64_t)(a), (int64_t)(b), allowed, #a " " #op " " #b, __FILE__, __LINE__)

static inline void test_compare(int64_t a, int64_t b, int allowed, const char *source,
                                const char *file, int line) {
    bool holds = (a < b && (allowed & TEST_LESS)) || (a == b && (allowed & TEST_EQUAL)) ||
                 (a > b && (allowed & TEST_GREATER));
    if (!holds) {
        test_fail(file, line, "%s (left %lld, right %lld)", source, (long long)a, (long long)b);
    }
}

/* ---- Children: for what ends the process, writes to stderr, or needs other settings ---- */

struct test_child {
    int status; /* the exit status, or 128 + the signal that ended it */
    char *out;  /* all it wrote to stdout; valid until the process ends */
    char *err;  /* the same for stderr */
};
/* Runs a CHILD of this file in a fresh process and waits for it. More arguments are options, such
 * as "GORT_MAXPROCS=4". What it wrote is also copied to the case's own stdout, for the log. */
#define RUN_CHILD(name, ...) ((void)(name), test_run_child(#name, ##__VA_ARGS__, (char *)NULL))
__attribute__((sentinel)) struct test_child test_run_child(const char *name, ...);
/* Checks that a CHILD ends with this status and has this text in its stderr. */
#define CHECK_CHILD(name, status, text) \
    test_check_child(RUN_CHILD(name), (status), (text), __FILE__, __LINE__)
void test_check_child(struct test_child child, int status, const char *text, const char *file,
                      int line);
int test_occurrences(const char *text, const char *part);

/* ---- This process, as the kernel sees it ---- */

int64_t test_thread_count(void);
int64_t test_mapping_count(void);
int64_t test_descriptor_count(void);
int64_t test_resident_bytes(void);
int64_t test_page_table_bytes(void);
int64_t test_address_space_bytes(void);
int64_t test_context_switches(void); /* times that any of its threads went to sleep */
int64_t test_thread_id(void);        /* unlike pthread_self(), never cached by the compiler */
int64_t test_thread_cpu_ns(void);
/* For a plain thread: sleeps, and says whether every other thread slept too. */
bool test_others_rest_for(int milliseconds);

/* ---- Random numbers ---- */

struct test_random {
    uint64_t state;
};
/* TEST_SEED from the environment, or else a fresh seed. The first call prints it. */
uint64_t test_seed(void);
/* A generator that depends only on test_seed() and `stream`. Give each goroutine its own. */
struct test_random test_random_stream(uint64_t stream);
uint64_t test_random_next(struct test_random *random);
int test_random_below(struct test_random *random, int limit);

#ifdef __cplusplus
}
#endif
#endif
