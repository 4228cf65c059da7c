/* trace.c: each host is a process and each goroutine a thread, with a slice for each step. Steps
 * take next to no virtual time, so each is drawn a microsecond wide, and pushes the later ones
 * along.
 */
#include "steps.h"

#include "trace.h"

#include <string.h>

#include "debug/trace/file.h"
#include "hosts.h"

static struct trace_file file;
static bool is_open;
static uint64_t first_step;

static void begin_event(const char *phase, const char *name, int host, uint32_t goroutine) {
    gort__json_next(&file);
    gort__json_raw(&file, "{\"ph\":");
    gort__json_string(&file, phase);
    gort__json_raw(&file, ",\"name\":");
    gort__json_string(&file, name);
    gort__json_raw(&file, ",\"pid\":");
    gort__json_number(&file, (uint64_t)host + 1);
    gort__json_raw(&file, ",\"tid\":");
    /* Perfetto takes thread ids to be unique among processes. */
    gort__json_number(&file, (uint64_t)goroutine * MOST_HOSTS + (uint64_t)host + 1);
}

static void name_track(const char *kind, int host, uint32_t goroutine, const char *name) {
    begin_event("M", kind, host, goroutine);
    gort__json_raw(&file, ",\"args\":{\"name\":");
    gort__json_string(&file, name);
    gort__json_raw(&file, "}}");
}

static void write_step(struct symbols *symbols, const struct step *step, uint64_t index) {
    char text[256];
    struct place place = {0};
    bool has_place = gort__sim_step_place(symbols, step, &place);
    if (strcmp(step->what, "starts") == 0) {
        gort__format(text, sizeof text, "goroutine %u %s", step->goroutine,
                     has_place && place.function ? place.function : "");
        name_track("thread_name", step->host, step->goroutine, text);
    }
    gort__format(text, sizeof text, "%s%s", step->what,
                 step->waits     ? " waits"
                 : step->resumes ? " wakes"
                                 : "");
    begin_event("X", text, step->host, step->goroutine);
    gort__json_raw(&file, ",\"dur\":1,\"ts\":");
    gort__json_microseconds(&file, step->time - SIM_EPOCH + (int64_t)index * MICROSECOND);
    gort__json_raw(&file, ",\"args\":{\"step\":");
    gort__json_number(&file, index + 1);
    gort__json_raw(&file, ",\"virtual_us\":");
    gort__json_microseconds(&file, step->time - SIM_EPOCH);
    if (has_place && place.file) {
        const char *slash = strrchr(place.file, '/');
        gort__format(text, sizeof text, "%s:%d", slash ? slash + 1 : place.file, place.line);
        gort__json_raw(&file, ",\"at\":");
        gort__json_string(&file, text);
    }
    gort__json_raw(&file, "}}");
}

static void write_steps(void *result) {
    struct symbols symbols;
    gort__symbols_open(&symbols, NULL, false);
    for (int host = 0; host < gort__sim_host_count(); host++) {
        name_track("process_name", host, 0, gort__sim_host_name(host));
        name_track("thread_name", host, 0, "timers and network");
    }
    uint64_t dropped = 0;
    for (uint64_t index = first_step; index < gort__sim_steps.count; index++) {
        const struct step *step = gort__sim_step_at(&gort__sim_steps, index);
        dropped += !step;
        if (step) {
            write_step(&symbols, step, index);
        }
    }
    gort__symbols_close(&symbols);
    *(int *)result = gort__trace_file_close(&file, dropped);
}

int gort_trace_start(const char *path) {
    int error = !path ? -EINVAL : is_open ? -EBUSY : gort__trace_file_open(&file, path);
    if (!error) {
        is_open = true;
        first_step = gort__sim_is_here() ? gort__sim_steps.count : 0;
    }
    return error;
}

int gort_trace_stop(void) {
    int result = -EINVAL;
    if (is_open) {
        is_open = false;
        gort__sim_on_spare_stack(write_steps, &result);
    }
    return result;
}

void gort__sim_trace_end_run(void) {
    if (first_step > 0) { /* it was started inside this run */
        gort_trace_stop();
        first_step = 0;
    }
}

void gort__sim_trace_finish(void) {
    gort__sim_trace_end_run();
    const char *path = gort__options.trace_path;
    if (path && !is_open) {
        int error = gort_trace_start(path);
        first_step = 0;
        error = error ? error : gort_trace_stop();
        if (error) {
            gort__warn("GORT_TRACE: cannot write %s (errno %d)", path, -error);
        }
    }
}
