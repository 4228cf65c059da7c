/* settings.c: each line of the input is one variable of the environment. The whole of it is also
 * given to the parsers of numbers. */
#include "base/options.h"
#include "base/parse.h"
#include "base/report.h"
#include "fuzz.h"
#include "os/cpus.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum { MOST_VARIABLES = 8, UNTOUCHED = 12345 };

static int warning_count;

int gort__os_cpu_count(const char *root) {
    (void)root;
    return 6;
}

/* Whatever the user wrote, a warning is one short line of printable text. */
void gort__warn(const char *format, ...) {
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(line, sizeof line, format, arguments) < (int)sizeof line);
    va_end(arguments);
    for (const char *c = line; *c; c++) {
        REQUIRE(*c >= ' ' && *c <= '~');
    }
    warning_count++;
}

/* ---- The environment ---- */

static struct options load(char *lines) {
    char *variables[MOST_VARIABLES + 1] = {0}, **real = environ;
    for (int i = 0; i < MOST_VARIABLES && lines; i++) {
        variables[i] = strsep(&lines, "\n");
    }
    warning_count = 0;
    environ = variables;
    gort__options_load();
    environ = real;
    return gort__options;
}

static void check_limits(const struct options *o) {
    static const int unfit[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGABRT, SIGQUIT, SIGTERM};
    REQUIRE(o->maxprocs >= 1 && o->maxprocs <= OPTIONS_MAX_PROCS);
    REQUIRE(o->stack_size == 0 || o->stack_size >= OPTIONS_MIN_STACK);
    REQUIRE(o->stack_size <= OPTIONS_MAX_STACK);
    REQUIRE(o->slice_ns >= 100000 && o->slice_ns <= INT64_C(3600000000000));
    REQUIRE(o->schedtrace_ms >= 0 && o->schedtrace_ms <= 3600000);
    REQUIRE(!o->trace_path || (o->trace_path[0] && strlen(o->trace_path) < PATH_MAX));
    REQUIRE(o->preempt_signal > 0 && o->preempt_signal <= SIGRTMAX);
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        REQUIRE(o->preempt_signal != unfit[i]);
    }
}

static void spell(const struct options *o, char text[512]) {
    snprintf(text, 512,
             "GORT_MAXPROCS=%d\nGORT_STACK_SIZE=%.0zu\nGORT_PREEMPT_SIGNAL=%d\n"
             "GORT_DEBUG=asyncpreemptoff=%d,guardmarkers=%d,lockcycles=%d,scheddetail=%d,"
             "schedtrace=%d,slice=%" PRId64 "ns,shuffle=%" PRIu64,
             o->maxprocs, o->stack_size, o->preempt_signal, o->async_preempt_off, o->guard_markers,
             o->lock_cycles, o->sched_detail, o->schedtrace_ms, o->slice_ns, o->shuffle_seed);
}

/* Whatever is in force can be asked for in plain words. */
static void check_environment(char *lines) {
    char first[512], second[512];
    struct options options = load(lines);
    check_limits(&options);
    spell(&options, first);
    spell(&options, second);
    options = load(second);
    spell(&options, second);
    REQUIRE(warning_count == 0 && strcmp(first, second) == 0);
}

/* ---- Numbers ---- */

typedef bool (*parser)(struct text text, uint64_t *result);

/* Case and the spaces at the ends make no difference, and a failure stores nothing. */
static bool parse_both_ways(parser parse, struct text text, uint64_t *result) {
    char *loud = padded_copy("", 0, ' ', text.length + 2);
    for (size_t i = 0; i < text.length; i++) {
        char c = text.start[i];
        loud[i + 1] = (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
    }
    uint64_t again = *result = UNTOUCHED;
    bool valid = parse(text, result);
    REQUIRE(parse((struct text){loud, text.length + 2}, &again) == valid && again == *result);
    REQUIRE(valid || *result == UNTOUCHED);
    free(loud);
    return valid;
}

static void check_numbers(struct text text, const char *string) {
    uint64_t count, bytes, ns;
    bool is_count = parse_both_ways(gort__parse_count, text, &count);
    bool is_size = parse_both_ways(gort__parse_size, text, &bytes);
    bool is_duration = parse_both_ways(gort__parse_duration, text, &ns);
    REQUIRE(!(is_size && is_duration));
    if (is_count) {
        errno = 0;
        REQUIRE(strtoull(string, NULL, 10) == count && errno == 0);
        REQUIRE(is_size && bytes == count);
    }
    if (is_size || is_duration) { /* no unit is below 1, so a smaller result has overflowed */
        REQUIRE((is_size ? bytes : ns) >= strtoull(string, NULL, 10));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *string = string_copy(data, size);
    check_numbers((struct text){(const char *)data, size}, string);
    check_environment(string);
    free(string);
    return 0;
}
