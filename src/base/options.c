/* options.c: reads the environment into gort__options.
 * Each setting is a row in a table: its name, the function that applies a value, and the forms to
 * suggest when that function refuses. */
#include "base/options.h"

#include "base/parse.h"
#include "base/report.h"
#include "os/cpus.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MILLISECOND INT64_C(1000000)
#define DEFAULT_SLICE (10 * MILLISECOND)     /* Go's */
#define MIN_SLICE (MILLISECOND / 10)         /* below this the monitor would do nothing but wake */
#define MAX_INTERVAL (3600000 * MILLISECOND) /* an hour: sums with the clock cannot overflow */

struct options gort__options;

/* A table of settings ends with a NULL name. */
struct setting {
    const char *name;
    bool (*apply)(struct text value); /* changes nothing if it returns false */
    const char *forms;
};

/* ---- Quoting ---- */

struct excerpt {
    char text[64];
};

/* What the user wrote, made fit for a one-line message: printable ASCII, and not too much of it. */
static struct excerpt excerpt_of(struct text text) {
    struct excerpt excerpt = {""};
    const size_t room = sizeof excerpt.text - sizeof "...";
    for (size_t i = 0; i < text.length && i < room; i++) {
        unsigned char c = (unsigned char)text.start[i];
        excerpt.text[i] = (char)(c >= ' ' && c <= '~' ? c : '?');
    }
    if (text.length > room)
        memcpy(excerpt.text + room, "...", sizeof "...");
    return excerpt;
}

static void apply_or_warn(const char *within, const struct setting *setting, struct text value) {
    if (setting->apply(value))
        return;
    struct excerpt shown = excerpt_of(value);
    gort__warn("ignoring %s%s=\"%s\": expected %s", within, setting->name, shown.text,
               setting->forms);
}

/* ---- The keys of GORT_DEBUG ---- */

/* A key with no value, as in GORT_DEBUG=lockcycles, is switched on. */
static bool set_switch(struct text value, bool *option) {
    if (value.length > 0)
        return gort__parse_switch(value, option);
    *option = true;
    return true;
}

static bool set_async_preempt_off(struct text value) {
    return set_switch(value, &gort__options.async_preempt_off);
}

static bool set_guard_markers(struct text value) {
    return set_switch(value, &gort__options.guard_markers);
}

static bool set_lock_cycles(struct text value) {
    return set_switch(value, &gort__options.lock_cycles);
}

static bool set_sched_detail(struct text value) {
    return set_switch(value, &gort__options.sched_detail);
}

static bool set_schedtrace(struct text value) {
    uint64_t ms;
    if (!gort__parse_count(value, &ms)) {
        uint64_t ns;
        if (!gort__parse_duration(value, &ns))
            return false;
        ms = ns / MILLISECOND + (ns % MILLISECOND != 0);
    }
    if (ms > MAX_INTERVAL / MILLISECOND)
        return false;
    gort__options.schedtrace_ms = (int)ms;
    return true;
}

static bool set_shuffle(struct text value) {
    if (!gort__parse_count(value, &gort__options.shuffle_seed))
        return false;
    gort__options.shuffle = true;
    return true;
}

static bool set_slice(struct text value) {
    uint64_t ns;
    if (!gort__parse_duration(value, &ns) || ns > MAX_INTERVAL)
        return false;
    gort__options.slice_ns = ns < MIN_SLICE ? MIN_SLICE : (int64_t)ns;
    return true;
}

static const struct setting debug_keys[] = {
    {"asyncpreemptoff", set_async_preempt_off, "0 or 1"},
    {"guardmarkers", set_guard_markers, "0 or 1"},
    {"lockcycles", set_lock_cycles, "0 or 1"},
    {"scheddetail", set_sched_detail, "0 or 1"},
    {"schedtrace", set_schedtrace, "milliseconds or a duration, such as 500 or 2s, up to 3600s"},
    {"shuffle", set_shuffle, "a whole number as the seed, such as 42"},
    {"slice", set_slice, "a duration in ns, us, ms or s, such as 500us or 10ms, up to 3600s"},
    {NULL, NULL, NULL},
};

static void warn_of_unknown_key(struct text name) {
    char known[256];
    char *end = known;
    for (const struct setting *key = debug_keys; key->name; key++)
        end = stpcpy(stpcpy(end, key == debug_keys ? "" : ", "), key->name);
    struct excerpt shown = excerpt_of(name);
    gort__warn("ignoring unknown GORT_DEBUG key \"%s\": the keys are %s", shown.text, known);
}

/* Each key stands or falls alone, so the list as a whole is never refused. */
static bool set_debug(struct text list) {
    while (list.length > 0) {
        struct text item = gort__text_split(&list, ',');
        if (item.length == 0)
            continue;
        struct text name = gort__text_split(&item, '=');
        const struct setting *key = debug_keys;
        while (key->name && !gort__text_is(name, key->name))
            key++;
        if (key->name)
            apply_or_warn("GORT_DEBUG key ", key, gort__text_trim(item));
        else
            warn_of_unknown_key(name);
    }
    return true;
}

/* ---- The preemption signal ---- */

/* The others cannot be caught, report faults, stop or end the process, or belong to libc. */
static const struct {
    const char *name;
    int number;
} spare_signals[] = {
    {"urg", SIGURG},   {"usr1", SIGUSR1},   {"usr2", SIGUSR2},
    {"alrm", SIGALRM}, {"prof", SIGPROF},   {"vtalrm", SIGVTALRM},
    {"io", SIGIO},     {"winch", SIGWINCH}, {"pwr", SIGPWR},
};

/* Reads the "+3" of "RTMIN+3", which may be absent. */
static bool parse_offset(struct text text, const char *sign, uint64_t *offset) {
    *offset = 0;
    text = gort__text_trim(text);
    return text.length == 0 ||
           (gort__text_skip(&text, sign) && gort__parse_count(text, offset) && *offset < NSIG);
}

/* Returns 0 unless `text` is the name or number of a suitable signal. */
static int parse_spare_signal(struct text text) {
    uint64_t n;
    int number = gort__parse_count(text, &n) && n < NSIG ? (int)n : 0;
    gort__text_skip(&text, "sig");
    for (size_t i = 0; i < sizeof spare_signals / sizeof *spare_signals; i++) {
        if (number == spare_signals[i].number || gort__text_is(text, spare_signals[i].name))
            return spare_signals[i].number;
    }
    if (gort__text_skip(&text, "rtmin"))
        number = parse_offset(text, "+", &n) ? SIGRTMIN + (int)n : 0;
    else if (gort__text_skip(&text, "rtmax"))
        number = parse_offset(text, "-", &n) ? SIGRTMAX - (int)n : 0;
    return number >= SIGRTMIN && number <= SIGRTMAX ? number : 0;
}

static bool set_preempt_signal(struct text value) {
    int number = parse_spare_signal(value);
    if (number == 0)
        return false;
    gort__options.preempt_signal = number;
    return true;
}

/* ---- The other variables ---- */

static bool set_maxprocs(struct text value) {
    uint64_t count;
    if (!gort__parse_count(value, &count) || count < 1 || count > OPTIONS_MAX_PROCS)
        return false;
    gort__options.maxprocs = (int)count;
    return true;
}

static bool set_stack_size(struct text value) {
    uint64_t bytes;
    if (!gort__parse_size(value, &bytes) || bytes > OPTIONS_MAX_STACK)
        return false;
    gort__options.stack_size = bytes < OPTIONS_MIN_STACK ? OPTIONS_MIN_STACK : bytes;
    return true;
}

static bool set_trace_path(struct text value) {
    static char path[PATH_MAX];
    if (value.length >= sizeof path)
        return false;
    memcpy(path, value.start, value.length);
    path[value.length] = '\0';
    gort__options.trace_path = path;
    return true;
}

static bool set_flight(struct text value) {
    static char path[PATH_MAX];
    uint64_t ns;
    if (!gort__parse_duration(gort__text_split(&value, ','), &ns) || ns == 0 || ns > MAX_INTERVAL ||
        value.length >= sizeof path)
        return false;
    value = gort__text_trim(value);
    gort__options.flight_window = (int64_t)ns;
    if (value.length > 0) {
        memcpy(path, value.start, value.length);
        path[value.length] = '\0';
        gort__options.flight_path = path;
    }
    return true;
}

/* Nothing is written unless the whole list makes sense, since a path may have had a comma in it. */
static bool set_profile_paths(struct text list) {
    static const char *const kinds[] = {"", "cpu", "block", "mutex", "goroutine"};
    static char copy[2 * PATH_MAX];
    const char *paths[COUNT_OF(kinds)] = {NULL};
    if (list.length >= sizeof copy)
        return false;
    for (char *next = copy; list.length > 0;) {
        struct text item = gort__text_split(&list, ',');
        if (item.length == 0)
            continue;
        struct text name = gort__text_split(&item, '=');
        struct text path = gort__text_trim(item);
        size_t kind = COUNT_OF(kinds) - 1;
        while (kind > 0 && !gort__text_is(name, kinds[kind]))
            kind--;
        if (kind == 0 || path.length == 0)
            return false;
        paths[kind] = memcpy(next, path.start, path.length);
        next += path.length;
        *next++ = '\0';
    }
    memcpy(gort__options.profile_paths, paths, sizeof paths);
    return true;
}

static const struct setting variables[] = {
    {"GORT_MAXPROCS", set_maxprocs, "a whole number from 1 to 1024"},
    {"GORT_STACK_SIZE", set_stack_size, "a size up to 1 GiB, such as 65536, 256k or 8 MiB"},
    {"GORT_PREEMPT_SIGNAL", set_preempt_signal,
     "the name or number of SIGURG, SIGUSR1, SIGUSR2, SIGALRM, SIGPROF, SIGVTALRM, SIGIO, "
     "SIGWINCH, SIGPWR or a real-time signal such as SIGRTMIN+3"},
    {"GORT_TRACE", set_trace_path, "a path of under 4096 bytes"},
    {"GORT_FLIGHT", set_flight, "a duration up to 3600s and perhaps a path, such as 5s,crash.json"},
    {"GORT_PROFILE", set_profile_paths,
     "KIND=PATH,KIND=PATH, where a kind is cpu, block, mutex or goroutine"},
    {"GORT_DEBUG", set_debug, "KEY=VALUE,KEY=VALUE"},
    {NULL, NULL, NULL},
};

void gort__options_load(void) {
    gort__options = (struct options){
        .preempt_signal = SIGURG,
        .slice_ns = DEFAULT_SLICE,
        .guard_markers = true,
    };
    for (const struct setting *variable = variables; variable->name; variable++) {
        /* Whoever runs a set-user-ID program must not get to choose a file for it to write. */
        const char *string = secure_getenv(variable->name);
        struct text value = gort__text_trim(gort__text_of(string ? string : ""));
        if (value.length > 0)
            apply_or_warn("", variable, value);
    }
    if (gort__options.maxprocs == 0) {
        gort__options.maxprocs_is_default = true;
        int cpus = gort__os_cpu_count("");
        gort__options.maxprocs = cpus < OPTIONS_MAX_PROCS ? cpus : OPTIONS_MAX_PROCS;
    }
}
