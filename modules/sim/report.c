#include "steps.h"

#include "report.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "debug/dump/listing.h"
#include "history.h"
#include "hosts.h"
#include "libc.h"
#include "os/call.h"
#include "tasks.h"
#include "trace.h"
#include "trials.h"

enum { STEPS_SHOWN = 40, STEPS_OF_HOST = 12, STEPS_AROUND_PARTING = 6 };

/* ---- Steps ---- */

static void print_padded(struct output *out, int width, const char *text) {
    int gap = (width < 0 ? -width : width) - (int)strlen(text);
    static const char spaces[] = "                                                ";
    gap = gap < 0 ? 0 : gap;
    gort__print(out, "%.*s%s%.*s", width < 0 ? gap : 0, spaces, text, width > 0 ? gap : 0, spaces);
}

static const char *error_name(int64_t result) {
#define NAME(error) [error] = #error
    static const char *const names[] = {
        NAME(EAGAIN),     NAME(EBADF),  NAME(ECANCELED), NAME(ECONNREFUSED), NAME(ECONNRESET),
        NAME(EADDRINUSE), NAME(EINVAL), NAME(EMSGSIZE),  NAME(ENETUNREACH),  NAME(ENOMEM),
        NAME(ENOTSUP),    NAME(ENXIO),  NAME(EPIPE),     NAME(ETIMEDOUT),    NAME(ECONNABORTED),
    };
#undef NAME
    return result < 0 && result > -(int64_t)COUNT_OF(names) ? names[-result] : NULL;
}

/* A gort_fd is large, and says nothing to a reader. */
static void format_action(char *text, size_t size, const struct step *step) {
    size_t length = gort__format(text, size, "%s%s", step->what, step->resumes ? " wakes" : "");
    if (step->peer) {
        gort__format(text + length, size - length, ", from %s",
                     gort__sim_host_name(step->peer - 1));
    } else if (step->waits) {
        gort__format(text + length, size - length, step->resumes ? ", waits" : " waits");
    } else if (error_name(step->result)) {
        gort__format(text + length, size - length, " = -%s", error_name(step->result));
    } else if (step->result >= INT32_MIN && step->result <= INT32_MAX) {
        gort__format(text + length, size - length, " = %ld", step->result);
    }
}

/* `event` is what came of it, or NULL. */
static void print_step(struct output *out, struct symbols *symbols, const struct step *step,
                       uint64_t index, const char *event) {
    char text[320];
    gort__format(text, sizeof text, "%lu", index + 1);
    print_padded(out, -7, text);
    gort__print(out, " ");
    print_padded(out, -12, gort__sim_seconds(step->time - SIM_EPOCH).text);
    gort__format(text, sizeof text, step->goroutine ? "  g%u " : " ", step->goroutine);
    print_padded(out, 7, text);
    if (gort__sim_host_count() > 1) {
        gort__format(text, sizeof text, "%s ", gort__sim_host_name(step->host));
        print_padded(out, 10, text);
    }
    format_action(text, sizeof text, step);
    if (event) {
        size_t length = strncmp(event, "then ", 5) == 0 ? strlen(text) : 0;
        gort__format(text + length, sizeof text - length, length ? ", %s" : "%s", event);
    }
    struct place place;
    bool has_place = gort__sim_step_place(symbols, step, &place);
    bool is_unplaced_call = !has_place && strncmp(step->what, "gort_", 5) == 0;
    print_padded(out, has_place || is_unplaced_call ? 42 : 0, text);
    gort__print(out, "%s", is_unplaced_call ? " (a tail call, or deep in a library)" : "");
    if (has_place && place.function) {
        gort__print(out, " ");
        gort__print_escaped(out,
                            gort__symbols_demangle(symbols, place.function, text, sizeof text));
    }
    if (has_place && place.file) {
        const char *slash = strrchr(place.file, '/');
        gort__print(out, " ");
        gort__print_escaped(out, slash ? slash + 1 : place.file);
        gort__print(out, ":%d", place.line);
    }
    gort__print(out, "\n");
}

static void print_steps(struct output *out, struct symbols *symbols, const char *title,
                        const struct steps *steps, uint64_t end, uint64_t count) {
    gort__print(out, "\n%s (step, seconds, goroutine):\n", title);
    for (uint64_t index = end < count ? 0 : end - count; index < end; index++) {
        const struct step *step = gort__sim_step_at(steps, index);
        if (step) {
            print_step(out, symbols, step, index, NULL);
        }
    }
}

static void print_events(struct output *out, struct symbols *symbols) {
    uint64_t count = gort__sim_history_count(), passed_over = 0;
    gort__print(out, "%s", count ? "\nThe history (step, seconds, goroutine):\n" : "");
    for (uint64_t number = 0; number < count; number++) {
        const struct event *event = gort__sim_history_at(number);
        if (event && passed_over > 0) {
            gort__print(out, "    ... and %lu more\n", passed_over);
        }
        passed_over = event ? 0 : passed_over + 1;
        if (event) {
            print_step(out, symbols, &event->step, event->index, event->text);
        }
    }
}

static void print_steps_of_host(struct output *out, struct symbols *symbols, int host) {
    uint64_t indices[STEPS_OF_HOST];
    size_t count = 0;
    const struct step *step;
    for (uint64_t index = gort__sim_steps.count;
         count < STEPS_OF_HOST && (step = gort__sim_step_at(&gort__sim_steps, --index));) {
        if (step->host == host) {
            indices[count++] = index;
        }
    }
    if (count > 0) {
        gort__print(out, "\nThe last steps of %s%s (step, seconds, goroutine):\n",
                    gort__sim_host_name(host),
                    gort__sim_host(host)->is_down ? ", which is down" : "");
    }
    while (count-- > 0) {
        step = gort__sim_step_at(&gort__sim_steps, indices[count]);
        print_step(out, symbols, step, indices[count], NULL);
    }
}

static void print_history(struct output *out, bool may_allocate) {
    struct symbols symbols;
    gort__symbols_open(&symbols, NULL, may_allocate);
    if (gort__sim.verdict == GORT_SIM_DIVERGED) {
        uint64_t end = gort__sim_steps_parting() + 1;
        print_steps(out, &symbols, "The first run", &gort__sim_first_steps, end,
                    STEPS_AROUND_PARTING);
        print_steps(out, &symbols, "The second run", &gort__sim_steps, end, STEPS_AROUND_PARTING);
    } else if (gort__sim_host_count() == 1) {
        print_events(out, &symbols);
        print_steps(out, &symbols, "The last steps", &gort__sim_steps, gort__sim_steps.count,
                    STEPS_SHOWN);
    } else {
        print_events(out, &symbols);
        for (int host = 0; host < gort__sim_host_count(); host++) {
            print_steps_of_host(out, &symbols, host);
        }
    }
    gort__symbols_close(&symbols);
    gort__print(out, "\n");
    gort__print_flush(out);
}

/* ---- The heading ---- */

/* As a shell would read it. */
static void print_word(struct output *out, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@";
    const char *quote = word[0] && word[strspn(word, plain)] == '\0' ? "" : "'";
    gort__print(out, " %s", quote);
    for (; *word; word++) {
        bool is_control = (unsigned char)*word < ' ' || *word == '\x7f';
        gort__print(out, *word == '\'' ? "'\\''" : "%c", is_control ? '?' : *word);
    }
    gort__print(out, "%s", quote);
}

static void print_command(struct output *out) {
    char words[2048] = "";
    long fd = GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    long length = GORT_OS_SYSCALL(SYS_read, fd, words, sizeof words - 1);
    GORT_OS_SYSCALL(SYS_close, fd);
    for (const char *word = words; word - words < length; word += strlen(word) + 1) {
        print_word(out, word);
    }
}

static void print_shrinking(struct output *out, const size_t *before, const size_t *after) {
    static const char *const names[CHOICE_KINDS] = {
        [CHOICE_CRASH] = "crashes",          [CHOICE_PARTITION] = "partitions",
        [CHOICE_RESET] = "resets",           [CHOICE_STALL] = "stalls",
        [CHOICE_SWITCH] = "forced switches", [CHOICE_LOSS] = "lost datagrams",
        [CHOICE_DELAY] = "slow packets",
    };
    const char *separator = "Shrunk:";
    for (int kind = 0; kind < CHOICE_KINDS; kind++) {
        if (before[kind] > 0 || after[kind] > 0) {
            gort__print(out, "%s %s from %zu to %zu", separator, names[kind], before[kind],
                        after[kind]);
            separator = ",";
        }
    }
    gort__print(out, ". The seed alone replays the run as it was found.\n");
}

static void print_heading(struct output *out, const char *kind, const char *message) {
    gort__print(out, "gort-sim: seed %lu fails: %s", gort__sim.seed, kind);
    gort__print_escaped(out, message);
    gort__print(out, "\n");
    const struct shrinking *shrinking = gort__sim_shrinking();
    if (shrinking) {
        print_shrinking(out, shrinking->before, shrinking->after);
    }
    gort__print(out, "Replay it with: GORT_SIM_SEED=%lu", gort__sim.seed);
    if (gort__sim_script()) {
        gort__print(out, " GORT_SIM_CHOICES=");
        gort__sim_script_print(gort__sim_script(), out);
    }
    print_command(out);
    gort__print(out, "\n");
    gort__print_flush(out);
}

/* ---- Goroutines ---- */

struct dump {
    int fd, result;
    struct registers caller;
};

static void list_goroutines(void *arg) {
    struct dump *dump = arg;
    const struct m *m = gort__current_m();
    const struct g *self = m && load_relaxed(&m->g) != &m->g0 ? load_relaxed(&m->g) : NULL;
    struct snapshot snapshot;
    gort__snapshot_open(&snapshot, NULL);
    if (self) {
        gort__snapshot_add(&snapshot, self, &dump->caller);
    }
    gort__snapshot_add_all(&snapshot, self);
    dump->result =
        gort__listing_print(&(struct output){.fd = dump->fd}, &snapshot, LISTING_MAY_ALLOCATE);
    gort__snapshot_close(&snapshot);
}

static void gort__sim_list_from(struct switch_frame *frame, void *arg) {
    struct dump *dump = arg;
    dump->caller = gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1));
    gort__sim_on_spare_stack(list_goroutines, dump);
}

int gort__sim_report_goroutines(int fd) {
    struct dump dump = {.fd = fd};
    gort__arch_capture(gort__sim_list_from, &dump);
    return dump.result;
}

/* ---- Whole reports ---- */

/* Two failures are the same if their messages differ only in numbers, and they were at the same
 * calls: the latest of whoever was running, or if the run is stuck, those of all who wait. */
static signature signature_of(const char *message) {
    uint64_t hash = 1, places = 0;
    for (; *message; message++) {
        hash = isdigit((unsigned char)*message) ? hash : gort__sim_mix(hash, (uint8_t)*message);
    }
    if (gort__sim.verdict == GORT_SIM_DEADLOCK || gort__sim.verdict == GORT_SIM_LEAK) {
        FOR_EACH_TASK(task) {
            places += gort__sim_mix(1, (uintptr_t)task->site);
        }
    } else if (gort__sim_tasks.latest) {
        places = (uintptr_t)gort__sim_tasks.latest->site;
    }
    return gort__sim_mix(hash, places) | 1;
}

static void print_failure(void *unused) {
    (void)unused;
    struct output out = {.fd = STDERR_FILENO};
    print_heading(&out, gort__sim.verdict == GORT_SIM_PANIC ? "panic: " : "", gort__sim.message);
    print_history(&out, true);
}

static void report_failure(void *unused) {
    gort__sim_on_spare_stack(print_failure, unused);
    gort__sim_report_goroutines(STDERR_FILENO);
}

/* Any run that is left to poll is endless, and none can be compared with itself. */
void gort__sim_report_failure(void) {
    signature failure = signature_of(gort__sim.message);
    gort__sim_trial_end(failure, report_failure, NULL);
    (void)fflush(stdout);
    if (gort__sim.verdict == GORT_SIM_ENDLESS || gort__sim.verdict == GORT_SIM_DIVERGED ||
        !gort__sim_trials_shrink(failure)) {
        report_failure(NULL);
    }
}

static void print_ending(void *why) {
    struct output out = {.fd = STDERR_FILENO};
    print_heading(&out, "", why);
    print_history(&out, false);
}

static void report_ending(void *why) {
    gort__sim_on_spare_stack(print_ending, why);
}

static void finish_trace(void *unused) {
    (void)unused;
    gort__sim_trace_finish();
}

void gort__sim_report_ending(const char *why, bool may_shrink) {
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&reported)) {
        return;
    }
    gort__sim.ended_at = gort__sim_real_now();
    signature failure = signature_of(why);
    gort__sim_trial_end(failure, report_ending, (void *)why);
    if (may_shrink && gort__sim_trials_shrink(failure)) {
        gort__warn("the process ends in the run as it was found");
    } else {
        report_ending((void *)why);
    }
    gort__sim_on_spare_stack(finish_trace, NULL);
}
