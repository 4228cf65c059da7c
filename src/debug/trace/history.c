#include "debug/trace/history.h"

#include "os/memory.h"

/* Memory goes back to the kernel a block at a time, so a quiet program keeps little. */
enum { QUEUE_SIZE = 64 << 20, BLOCK_SIZE = 256 << 10 };

/* In the queue, it ends with as much of its text as the record says. */
struct event {
    int64_t track;
    struct trace_record record;
    char text[TRACE_TEXT_SIZE];
};

struct history {
    char queue[QUEUE_SIZE];
    uint64_t head, tail; /* in bytes, which go round the queue */
    int64_t since, window;
    struct event running[TRACK_COUNT]; /* each track's goroutine at `since`, unless its id is 0 */
};

static size_t size_of(const struct trace_record *record) {
    return offsetof(struct event, text) + record->text_slots * sizeof *record;
}

static const char *text_of(const struct event *event) {
    return event->record.text_slots > 0 ? event->text : TRACE_NO_TEXT;
}

static const struct event *event_at(const struct history *history, uint64_t position) {
    return (const struct event *)&history->queue[position % QUEUE_SIZE];
}

/* No event straddles two blocks. */
static uint64_t after(const struct history *history, uint64_t position) {
    position += size_of(&event_at(history, position)->record);
    uint64_t room = BLOCK_SIZE - position % BLOCK_SIZE;
    return room < sizeof(struct event) ? position + room : position;
}

static void forget_first(struct history *history) {
    const struct event *event = event_at(history, history->head);
    struct event *running = &history->running[event->track];
    if (event->record.event == TRACE_RUN ||
        (event->record.event == TRACE_LABEL && event->record.id == running->record.id)) {
        memcpy(running, event, size_of(&event->record));
    } else if (event->record.event == TRACE_STOP || event->record.after_gap) {
        running->record.id = 0;
    }
    history->since = event->record.time > history->since ? event->record.time : history->since;
    uint64_t block = history->head / BLOCK_SIZE;
    history->head = after(history, history->head);
    if (history->head / BLOCK_SIZE != block) {
        gort__os_discard(&history->queue[block * BLOCK_SIZE % QUEUE_SIZE], BLOCK_SIZE);
    }
}

void gort__history_add(void *arg, int track, const struct trace_record *record, const char *text) {
    struct history *history = arg;
    while (history->tail - history->head > QUEUE_SIZE - 2 * BLOCK_SIZE) {
        forget_first(history);
    }
    struct event *event = (struct event *)event_at(history, history->tail);
    event->track = track;
    event->record = *record;
    memcpy(event->text, text, record->text_slots * sizeof *record);
    history->tail = after(history, history->tail);
}

int64_t gort__history_age(struct history *history, int64_t now) {
    if (now - history->since > history->window) {
        history->since = now - history->window;
    }
    while (history->head != history->tail &&
           event_at(history, history->head)->record.time <= history->since) {
        forget_first(history);
    }
    return history->since;
}

void gort__history_replay(const struct history *history, trace_visit_fn visit, void *arg) {
    for (int track = 0; track < TRACK_COUNT; track++) {
        const struct event *event = &history->running[track];
        if (event->record.id != 0) {
            struct trace_record record = event->record;
            record.time = history->since;
            record.event = TRACE_RUN;
            visit(arg, track, &record, text_of(event));
        }
    }
    for (uint64_t at = history->head; at != history->tail; at = after(history, at)) {
        const struct event *event = event_at(history, at);
        visit(arg, (int)event->track, &event->record, text_of(event));
    }
}

struct history *gort__history_new(int64_t start, int64_t window) {
    struct history *history = gort__os_map(sizeof *history);
    if (history) {
        gort__os_prefer_huge_pages(history, sizeof *history, false);
        history->since = start;
        history->window = window;
    }
    return history;
}

void gort__history_free(struct history *history) {
    gort__os_unmap(history, sizeof *history);
}
