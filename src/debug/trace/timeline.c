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
        char label[TRACE_NAME_SIZE];
    } slice;
};

/* Something that began for a goroutine, and is drawn when it ends. */
struct pending {
    uint64_t id;
    int64_t since;
    int track;
    bool spawned;
};

static struct timeline {
    int64_t start;
    int64_t gap_end; /* what began before this may have ended unseen */
    uint64_t process_id, arrow_count;
    struct track tracks[TRACK_COUNT];
    struct pending woken[GOROUTINE_SLOTS], blocked[GOROUTINE_SLOTS];
    struct function {
        uintptr_t address;
        char name[TRACE_NAME_SIZE];
    } functions[FUNCTION_SLOTS];
} * timeline;

/* ---- Elements ---- */

static void put_number(const char *prefix, uint64_t value) {
    gort__json_raw(prefix);
    gort__json_number(value);
}

static void put_time(const char *prefix, int64_t ns) {
    gort__json_raw(prefix);
    gort__json_microseconds(ns);
}

static void put_string(const char *prefix, const char *text) {
    gort__json_raw(prefix);
    gort__json_string(text);
}

/* The caller adds any other fields, and the closing brace. */
static void begin_element(const char *phase, const char *name, int track, int64_t time) {
    gort__json_next();
    put_string("{\"ph\":", phase);
    put_string(",\"name\":", name);
    put_number(",\"pid\":", timeline->process_id);
    put_number(",\"tid\":", (uint64_t)track + 1); /* viewers take thread 0 for the kernel's */
    put_time(",\"ts\":", time - timeline->start);
}

static void draw_title(const char *what, int track, const char *title) {
    begin_element("M", what, track, timeline->start);
    put_string(",\"args\":{\"name\":", title);
    gort__json_raw("}}");
}

static void announce(int track) {
    char title[16];
    gort__format(title, sizeof title, "P%d", track);
    draw_title("thread_name", track, track == TRACK_NO_P ? "no P" : title);
    timeline->tracks[track].announced = true;
}

/* The caller adds the arguments, and two closing braces. */
static void begin_mark(const char *name, int track, int64_t time) {
    begin_element("i", name, track, time);
    gort__json_raw(",\"s\":\"t\",\"args\":{");
}

/* An arrow leaves the slice that encloses its start, and points at the next to begin. */
static void draw_arrow(const struct pending *from, int track, int64_t time) {
    const char *name = from->spawned ? "spawn" : "wake";
    timeline->arrow_count++;
    begin_element("s", name, from->track, from->since);
    put_number(",\"cat\":\"flow\",\"id\":", timeline->arrow_count);
    gort__json_raw("}");
    begin_element("f", name, track, time);
    put_number(",\"cat\":\"flow\",\"id\":", timeline->arrow_count);
    gort__json_raw("}");
}

/* ---- Slices ---- */

static const char *function_name(uintptr_t address) {
    struct function *function = &timeline->functions[address % FUNCTION_SLOTS];
    if (function->address != address) {
        function->address = address;
        gort__symbol_name(address, function->name, sizeof function->name);
    }
    return function->name;
}

static void end_slice(int track, int64_t time, const char *why) {
    struct slice *slice = &timeline->tracks[track].slice;
    if (slice->id != 0 && time > slice->start) {
        begin_element("X", slice->label, track, slice->start);
        put_time(",\"dur\":", time - slice->start);
        put_number(",\"args\":{\"goroutine\":", slice->id);
        if (slice->queued_for > 0) {
            put_time(",\"queued_us\":", slice->queued_for);
        }
        put_string(",\"end\":", why);
        gort__json_raw("}}");
    }
    slice->id = 0;
    timeline->tracks[track].preempted = false;
}

static void begin_slice(int track, const struct trace_record *record, const char *name) {
    struct slice *slice = &timeline->tracks[track].slice;
    slice->id = record->id;
    slice->start = record->time;
    slice->queued_for = 0;
    gort__format(slice->label, sizeof slice->label, "%s",
                 *name ? name : function_name(record->detail));

    struct pending *woken = &timeline->woken[record->id % GOROUTINE_SLOTS];
    if (woken->id == record->id && woken->since >= timeline->gap_end) {
        slice->queued_for = record->time - woken->since;
        draw_arrow(woken, track, record->time);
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

static void note_wake(int track, const struct trace_record *record) {
    timeline->woken[record->detail % GOROUTINE_SLOTS] =
        (struct pending){record->detail, record->time, track, record->event == TRACE_SPAWN};
    if (timeline->tracks[track].slice.id == 0) {
        /* A timer, the poller or a thread without a P. The arrow needs a slice to leave from. */
        begin_element("X", "wake", track, record->time - 1);
        put_number(",\"dur\":0.002,\"args\":{\"woken\":", record->detail);
        gort__json_raw("}}");
    }
}

static void begin_blocking(int track, const struct trace_record *record) {
    struct pending *blocked = &timeline->blocked[record->id % GOROUTINE_SLOTS];
    if (blocked->id != record->id) {
        *blocked = (struct pending){.id = record->id, .since = record->time, .track = track};
    }
}

/* It outlasts the goroutine's hold on the P, so it gets a row of its own. */
static void end_blocking(uint64_t id, int64_t time) {
    struct pending *blocked = &timeline->blocked[id % GOROUTINE_SLOTS];
    if (id == 0 || blocked->id != id) {
        return;
    }
    for (int end = 0; end < 2; end++) {
        begin_element(end ? "e" : "b", "blocking call", blocked->track,
                      end ? time : blocked->since);
        put_number(",\"cat\":\"blocking\",\"id\":", id);
        put_number(",\"args\":{\"goroutine\":", id);
        gort__json_raw("}}");
    }
    blocked->id = 0;
}

static void draw_gap(int track, int64_t until) {
    int64_t since = timeline->tracks[track].latest;
    end_slice(track, since, "events dropped");
    begin_element("X", "events dropped", track, since + 1);
    put_time(",\"dur\":", until - since - 2);
    gort__json_raw("}");
    timeline->gap_end = until;
}

void gort__timeline_add(int track, const struct trace_record *record, const char *name) {
    struct track *state = &timeline->tracks[track];
    if (record->time < timeline->start) {
        return; /* it was being added as the last trace ended */
    }
    if (!state->announced) {
        announce(track);
        state->latest = record->time;
    } else if (record->after_gap) {
        draw_gap(track, record->time);
    }

    switch ((enum trace_event)record->event) {
    case TRACE_RUN:
        end_slice(track, state->latest, "unknown");
        end_blocking(record->id, record->time);
        begin_slice(track, record, name);
        break;
    case TRACE_STOP:
        if (state->slice.id == record->id) {
            end_slice(track, record->time, why_stopped(state, record));
        }
        if (record->detail == G_SYSCALL) {
            begin_blocking(track, record);
        } else {
            end_blocking(record->id, record->time);
        }
        break;
    case TRACE_READY:
    case TRACE_SPAWN:
        note_wake(track, record);
        break;
    case TRACE_STEAL:
        begin_mark("steal", track, record->time);
        put_number("\"from\":", record->detail >> 32);
        put_number(",\"count\":", record->detail & UINT32_MAX);
        gort__json_raw("}}");
        break;
    case TRACE_PREEMPT:
        state->preempted = true;
        begin_mark("preempt", track, record->time);
        put_number("\"goroutine\":", record->id);
        gort__json_raw("}}");
        break;
    case TRACE_SYSCALL_ENTER:
        begin_blocking(track, record);
        break;
    case TRACE_LABEL:
        break;
    case TRACE_SYSCALL_EXIT:
        end_blocking(record->id, record->time);
        break;
    }
    state->latest = record->time;
}

int64_t gort__timeline_begin(void) {
    timeline = gort__os_map(sizeof *timeline);
    if (!timeline) {
        return -ENOMEM;
    }
    timeline->start = gort__os_now();
    timeline->process_id = (uint64_t)getpid();
    draw_title("process_name", 0, program_invocation_short_name);
    return timeline->start;
}

void gort__timeline_end(int64_t now) {
    for (int track = 0; track < TRACK_COUNT; track++) {
        end_slice(track, now, "end of trace");
    }
    for (size_t i = 0; i < GOROUTINE_SLOTS; i++) {
        end_blocking(timeline->blocked[i].id, now);
    }
    gort__os_unmap(timeline, sizeof *timeline);
    timeline = NULL;
}
