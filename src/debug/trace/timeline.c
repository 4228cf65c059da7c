#include "debug/trace/timeline.h"

#include "debug/dump/snapshot.h"
#include "debug/trace/file.h"
#include "debug/unwind/symbols.h"
#include "os/call.h"
#include "os/memory.h"

/* Each table is indexed by the low bits of its key, and a newer entry replaces an older one. Ids
 * are dense, so an arrow is lost only when this many goroutines start while another is queued. */
enum { GOROUTINE_SLOTS = 1 << 16, FUNCTION_SLOTS = 251 };

struct track {
    bool announced;
    bool preempted;
    int64_t latest; /* the time of its last event */
    struct slice {
        uint64_t id; /* 0 while no goroutine is running */
        int64_t start, queued_for;
        char title[TRACE_NAME_SIZE];
        char labels[LABELS_LIMIT + 1];
    } slice;
};

/* Something that began for a goroutine, and is drawn when it ends. */
struct pending {
    uint64_t id;
    int64_t since;
    int track;
    bool spawned;
};

struct timeline {
    struct trace_file file;
    int64_t start;
    int64_t gap_end; /* what began before this may have ended unseen */
    uint64_t process_id, arrow_count;
    struct track tracks[TRACK_COUNT];
    struct pending woken[GOROUTINE_SLOTS], blocked[GOROUTINE_SLOTS];
    struct function {
        uintptr_t address;
        char name[TRACE_NAME_SIZE];
    } functions[FUNCTION_SLOTS];
};

/* ---- Elements ---- */

static void put_number(struct timeline *timeline, const char *prefix, uint64_t value) {
    gort__json_raw(&timeline->file, prefix);
    gort__json_number(&timeline->file, value);
}

static void put_time(struct timeline *timeline, const char *prefix, int64_t ns) {
    gort__json_raw(&timeline->file, prefix);
    gort__json_microseconds(&timeline->file, ns);
}

static void put_string(struct timeline *timeline, const char *prefix, const char *text) {
    gort__json_raw(&timeline->file, prefix);
    gort__json_string(&timeline->file, text);
}

/* The caller adds any other fields, and the closing brace. */
static void begin_element(struct timeline *timeline, const char *phase, const char *name, int track,
                          int64_t time) {
    gort__json_next(&timeline->file);
    put_string(timeline, "{\"ph\":", phase);
    put_string(timeline, ",\"name\":", name);
    put_number(timeline, ",\"pid\":", timeline->process_id);
    put_number(timeline,
               ",\"tid\":", (uint64_t)track + 1); /* viewers take thread 0 for the kernel's */
    put_time(timeline, ",\"ts\":", time - timeline->start);
}

static void draw_title(struct timeline *timeline, const char *what, int track, const char *title) {
    begin_element(timeline, "M", what, track, timeline->start);
    put_string(timeline, ",\"args\":{\"name\":", title);
    gort__json_raw(&timeline->file, "}}");
}

static void announce(struct timeline *timeline, int track) {
    char title[16];
    gort__format(title, sizeof title, "P%d", track);
    draw_title(timeline, "thread_name", track, track == TRACK_NO_P ? "no P" : title);
    timeline->tracks[track].announced = true;
}

/* The caller adds the arguments, and two closing braces. */
static void begin_mark(struct timeline *timeline, const char *name, int track, int64_t time) {
    begin_element(timeline, "i", name, track, time);
    gort__json_raw(&timeline->file, ",\"s\":\"t\",\"args\":{");
}

/* An arrow leaves the slice that encloses its start, and points at the next to begin. */
static void draw_arrow(struct timeline *timeline, const struct pending *from, int track,
                       int64_t time) {
    const char *name = from->spawned ? "spawn" : "wake";
    timeline->arrow_count++;
    begin_element(timeline, "s", name, from->track, from->since);
    put_number(timeline, ",\"cat\":\"flow\",\"id\":", timeline->arrow_count);
    gort__json_raw(&timeline->file, "}");
    begin_element(timeline, "f", name, track, time);
    put_number(timeline, ",\"cat\":\"flow\",\"id\":", timeline->arrow_count);
    gort__json_raw(&timeline->file, "}");
}

/* ---- Slices ---- */

static const char *function_name(struct timeline *timeline, uintptr_t address) {
    struct function *function = &timeline->functions[address % FUNCTION_SLOTS];
    if (function->address != address) {
        function->address = address;
        gort__symbol_name(address, function->name, sizeof function->name);
    }
    return function->name;
}

static void put_labels(struct timeline *timeline, const char *labels) {
    FOR_EACH_LABEL(key, labels) {
        put_string(timeline, key == labels ? ",\"labels\":{" : ",", key);
        put_string(timeline, ":", gort__label_value(key));
    }
    gort__json_raw(&timeline->file, *labels ? "}" : "");
}

/* A slice shows the last labels that it had, even if they were removed before it ended. */
static void keep_labels(struct slice *slice, const char *text) {
    const char *labels = text + strlen(text) + 1;
    if (*labels) {
        memcpy(slice->labels, labels, gort__labels_size(labels) + 1);
    }
}

static void end_slice(struct timeline *timeline, int track, int64_t time, const char *why) {
    struct slice *slice = &timeline->tracks[track].slice;
    if (slice->id != 0 && time > slice->start) {
        begin_element(timeline, "X", slice->title, track, slice->start);
        put_time(timeline, ",\"dur\":", time - slice->start);
        put_number(timeline, ",\"args\":{\"goroutine\":", slice->id);
        if (slice->queued_for > 0) {
            put_time(timeline, ",\"queued_us\":", slice->queued_for);
        }
        put_string(timeline, ",\"end\":", why);
        put_labels(timeline, slice->labels);
        gort__json_raw(&timeline->file, "}}");
    }
    slice->id = 0;
    timeline->tracks[track].preempted = false;
}

static void begin_slice(struct timeline *timeline, int track, const struct trace_record *record,
                        const char *text) {
    struct slice *slice = &timeline->tracks[track].slice;
    slice->id = record->id;
    slice->start = record->time;
    slice->queued_for = 0;
    gort__format(slice->title, sizeof slice->title, "%s",
                 *text ? text : function_name(timeline, record->detail));
    slice->labels[0] = '\0';
    keep_labels(slice, text);

    struct pending *woken = &timeline->woken[record->id % GOROUTINE_SLOTS];
    if (woken->id == record->id && woken->since >= timeline->gap_end) {
        slice->queued_for = record->time - woken->since;
        draw_arrow(timeline, woken, track, record->time);
        woken->id = 0;
    }
}

static const char *why_stopped(const struct track *track, const struct trace_record *record) {
    switch (record->detail) {
    case G_WAITING:
        return gort__wait_reason_text(record->reason);
    case G_SYSCALL:
        return "blocking call";
    case G_DEAD:
        return "exit";
    default:
        return track->preempted || record->detail == G_PREEMPTED ? "preempted" : "yield";
    }
}

/* ---- Wake-ups and blocking calls ---- */

static void note_wake(struct timeline *timeline, int track, const struct trace_record *record) {
    timeline->woken[record->detail % GOROUTINE_SLOTS] =
        (struct pending){record->detail, record->time, track, record->event == TRACE_SPAWN};
    if (timeline->tracks[track].slice.id == 0) {
        /* A timer, the poller or a thread without a P. The arrow needs a slice to leave from. */
        begin_element(timeline, "X", "wake", track, record->time - 1);
        put_number(timeline, ",\"dur\":0.002,\"args\":{\"woken\":", record->detail);
        gort__json_raw(&timeline->file, "}}");
    }
}

static void begin_blocking(struct timeline *timeline, int track,
                           const struct trace_record *record) {
    struct pending *blocked = &timeline->blocked[record->id % GOROUTINE_SLOTS];
    if (blocked->id != record->id) {
        *blocked = (struct pending){.id = record->id, .since = record->time, .track = track};
    }
}

/* It outlasts the goroutine's hold on the P, so it gets a row of its own. */
static void end_blocking(struct timeline *timeline, uint64_t id, int64_t time) {
    struct pending *blocked = &timeline->blocked[id % GOROUTINE_SLOTS];
    if (id == 0 || blocked->id != id) {
        return;
    }
    for (int end = 0; end < 2; end++) {
        begin_element(timeline, end ? "e" : "b", "blocking call", blocked->track,
                      end ? time : blocked->since);
        put_number(timeline, ",\"cat\":\"blocking\",\"id\":", id);
        put_number(timeline, ",\"args\":{\"goroutine\":", id);
        gort__json_raw(&timeline->file, "}}");
    }
    blocked->id = 0;
}

static void draw_gap(struct timeline *timeline, int track, int64_t until) {
    int64_t since = timeline->tracks[track].latest;
    end_slice(timeline, track, since, "events dropped");
    begin_element(timeline, "X", "events dropped", track, since + 1);
    put_time(timeline, ",\"dur\":", until - since - 2);
    gort__json_raw(&timeline->file, "}");
    timeline->gap_end = until;
}

void gort__timeline_add(void *arg, int track, const struct trace_record *record, const char *text) {
    struct timeline *timeline = arg;
    struct track *state = &timeline->tracks[track];
    if (record->time < timeline->start) {
        return; /* it is left from the last trace, or is for the flight recorder */
    }
    if (!state->announced) {
        announce(timeline, track);
        state->latest = record->time;
    } else if (record->after_gap) {
        draw_gap(timeline, track, record->time);
    }

    switch ((enum trace_event)record->event) {
    case TRACE_RUN:
        end_slice(timeline, track, state->latest, "unknown");
        end_blocking(timeline, record->id, record->time);
        begin_slice(timeline, track, record, text);
        break;
    case TRACE_STOP:
        if (state->slice.id == record->id) {
            end_slice(timeline, track, record->time, why_stopped(state, record));
        }
        if (record->detail == G_SYSCALL) {
            begin_blocking(timeline, track, record);
        } else {
            end_blocking(timeline, record->id, record->time);
        }
        break;
    case TRACE_READY:
    case TRACE_SPAWN:
        note_wake(timeline, track, record);
        break;
    case TRACE_STEAL:
        begin_mark(timeline, "steal", track, record->time);
        put_number(timeline, "\"from\":", record->detail >> 32);
        put_number(timeline, ",\"count\":", record->detail & UINT32_MAX);
        gort__json_raw(&timeline->file, "}}");
        break;
    case TRACE_PREEMPT:
        state->preempted = true;
        begin_mark(timeline, "preempt", track, record->time);
        put_number(timeline, "\"goroutine\":", record->id);
        gort__json_raw(&timeline->file, "}}");
        break;
    case TRACE_SYSCALL_ENTER:
        begin_blocking(timeline, track, record);
        break;
    case TRACE_LABEL:
        if (state->slice.id == record->id) {
            keep_labels(&state->slice, text);
        }
        break;
    case TRACE_SYSCALL_EXIT:
        end_blocking(timeline, record->id, record->time);
        break;
    }
    state->latest = record->time;
}

int gort__timeline_open(struct timeline **opened, const char *path, int64_t start) {
    struct timeline *timeline = gort__os_map(sizeof *timeline);
    if (!timeline) {
        return -ENOMEM;
    }
    int result = gort__trace_file_open(&timeline->file, path);
    if (result != 0) {
        gort__os_unmap(timeline, sizeof *timeline);
        return result;
    }
    timeline->start = start;
    timeline->process_id = (uint64_t)getpid();
    draw_title(timeline, "process_name", 0, program_invocation_short_name);
    *opened = timeline;
    return 0;
}

int gort__timeline_flush(struct timeline *timeline) {
    return gort__trace_file_flush(&timeline->file);
}

int gort__timeline_close(struct timeline *timeline, int64_t now, uint64_t dropped) {
    for (int track = 0; track < TRACK_COUNT; track++) {
        end_slice(timeline, track, now, "end of trace");
    }
    for (size_t i = 0; i < GOROUTINE_SLOTS; i++) {
        end_blocking(timeline, timeline->blocked[i].id, now);
    }
    int result = gort__trace_file_close(&timeline->file, dropped);
    gort__os_unmap(timeline, sizeof *timeline);
    return result;
}
