#include "debug/trace/ring.h"

#include "base/race.h"
#include "os/memory.h"

/* 2 MiB: enough for a P that switches flat out while the writer waits 3 ms for a processor. */
enum { RING_SLOTS = 1 << 16 };

union slot {
    struct trace_record record;
    char text[sizeof(struct trace_record)];
};

struct ring {
    OWN_CACHE_LINE _Atomic uint64_t tail;
    _Atomic uint64_t dropped;
    union slot *slots; /* mapped for the first event */
    bool in_gap;
    OWN_CACHE_LINE _Atomic uint64_t head;
};

struct note gort__trace_note;
static struct ring *_Atomic rings; /* TRACK_COUNT of them, from the first trace on */
static struct lock shared_ring_lock;

static union slot *slot_at(const struct ring *ring, uint64_t index) {
    return &ring->slots[index % RING_SLOTS];
}

static char *text_byte(const struct ring *ring, uint64_t record_index, size_t offset) {
    size_t width = sizeof(union slot);
    return &slot_at(ring, record_index + 1 + offset / width)->text[offset % width];
}

/* Returns the offset after the terminator that it adds. */
static size_t put_piece(const struct ring *ring, uint64_t record_index, size_t offset,
                        const char *piece, size_t size) {
    for (size_t i = 0; i < size; i++) {
        *text_byte(ring, record_index, offset++) = piece[i];
    }
    *text_byte(ring, record_index, offset) = '\0';
    return offset + 1;
}

/* Returns the number of slots that it took. */
static uint8_t put_text(const struct ring *ring, uint64_t record_index, const struct g *g) {
    const char *name = g->origin.options ? g->origin.options->name : NULL;
    const char *labels = gort__labels_of(g);
    if (!name && !labels) {
        return 0;
    }
    gort__race_ignore_begin(); /* the scheduler reads what the goroutine or its spawner wrote */
    size_t size =
        put_piece(ring, record_index, 0, name, name ? strnlen(name, TRACE_NAME_SIZE - 1) : 0);
    size = put_piece(ring, record_index, size, labels, gort__labels_size(labels));
    gort__race_ignore_end();
    return (uint8_t)((size - 1) / sizeof(union slot) + 1);
}

static void add(struct ring *ring, enum trace_event event, const struct g *g, uint64_t detail) {
    enum { MOST_SLOTS = 1 + TRACE_TEXT_SIZE / sizeof(union slot), WAKE_AT = RING_SLOTS / 8 };
    if (unlikely(!ring->slots)) {
        ring->slots = gort__os_map(RING_SLOTS * sizeof(union slot));
    }
    uint64_t tail = load_relaxed(&ring->tail);
    /* Acquire: the writer has finished reading the slots before head. */
    uint64_t used = tail - load_acquire(&ring->head);
    if (!ring->slots || used > RING_SLOTS - MOST_SLOTS) {
        add_owned(&ring->dropped, 1);
        ring->in_gap = true;
        return;
    }

    struct trace_record record = {.time = gort__os_now(),
                                  .id = g ? g->origin.id : 0,
                                  .detail = detail,
                                  .event = (uint8_t)event,
                                  .after_gap = ring->in_gap};
    ring->in_gap = false;
    if (g && (event == TRACE_RUN || event == TRACE_LABEL)) {
        record.detail = (uintptr_t)g->origin.fn;
        record.text_slots = put_text(ring, tail, g);
    } else if (g && event == TRACE_STOP && detail == G_WAITING) {
        record.reason = g->reason;
    }
    slot_at(ring, tail)->record = record;
    uint64_t taken = 1U + record.text_slots;
    /* Release: hands the slots to the acquire in gort__trace_rings_drain(). */
    store_release(&ring->tail, tail + taken);
    if (used < WAKE_AT && used + taken >= WAKE_AT) {
        gort__note_wake(&gort__trace_note);
    }
}

static void record_event(enum trace_event event, struct p *p, const struct g *g, uint64_t detail) {
    if (p) {
        add(&rings[p->id], event, g, detail);
        return;
    }
    gort__lock(&shared_ring_lock, RANK_LEAF);
    add(&rings[TRACK_NO_P], event, g, detail);
    gort__unlock(&shared_ring_lock, RANK_LEAF);
}

bool gort__trace_rings_make(void) {
    if (!rings) {
        rings = gort__os_map(TRACK_COUNT * sizeof *rings);
    }
    return rings != NULL;
}

void gort__trace_rings_open(void) {
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        store_release(&ring->head, load_acquire(&ring->tail));
    }
    store_release(&gort__tracer, record_event);
    atomic_fetch_or(&gort__observers, OBSERVER_TRACER);
}

uint64_t gort__trace_rings_dropped(void) {
    uint64_t dropped = 0;
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        dropped += load_relaxed(&ring->dropped);
    }
    return dropped;
}

/* They stay mapped, since a P may be in the middle of add(). Its record may then read as zero. */
void gort__trace_rings_close(void) {
    atomic_fetch_and(&gort__observers, ~(unsigned)OBSERVER_TRACER);
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        if (load_acquire(&ring->tail) > 0 && ring->slots) {
            gort__os_discard(ring->slots, RING_SLOTS * sizeof(union slot));
        }
    }
}

void gort__trace_rings_free(void) {
    if (!rings) {
        return;
    }
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        if (ring->slots) {
            gort__os_unmap(ring->slots, RING_SLOTS * sizeof(union slot));
        }
    }
    gort__os_unmap(atomic_exchange(&rings, NULL), TRACK_COUNT * sizeof *rings);
}

/* ---- The writer's side ---- */

/* How far the writer has got in a ring. It keeps off the cache lines that the P is using. */
struct reader {
    struct ring *ring;
    uint64_t next, end;
};

static const struct trace_record *first_until(const struct reader *reader, int64_t until) {
    if (reader->next == reader->end) {
        return NULL;
    }
    const struct trace_record *record = &slot_at(reader->ring, reader->next)->record;
    return record->time <= until ? record : NULL;
}

static void visit_first(struct reader *reader, trace_visit_fn visit, void *arg) {
    const struct trace_record *record = &slot_at(reader->ring, reader->next)->record;
    char text[TRACE_TEXT_SIZE];
    text[0] = text[1] = '\0';
    for (size_t i = 0; i < record->text_slots; i++) {
        memcpy(text + i * sizeof(union slot), slot_at(reader->ring, reader->next + 1 + i),
               sizeof(union slot));
    }
    if (record->time != 0) {
        visit(arg, (int)(reader->ring - rings), record, text);
    }
    reader->next += 1U + record->text_slots;
}

/* A wake-up is recorded before the goroutine can run, so it is visited before that run. */
void gort__trace_rings_drain(int64_t until, trace_visit_fn visit, void *arg) {
    struct reader readers[TRACK_COUNT];
    size_t count = 0;
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        /* Acquire: pairs with the release in add(). */
        readers[count] =
            (struct reader){ring, load_relaxed(&ring->head), load_acquire(&ring->tail)};
        count += first_until(&readers[count], until) != NULL;
    }
    while (count > 0) {
        struct reader *earliest = readers;
        for (struct reader *other = readers + 1; other < readers + count; other++) {
            if (first_until(other, until)->time < first_until(earliest, until)->time) {
                earliest = other;
            }
        }
        visit_first(earliest, visit, arg);
        if (!first_until(earliest, until)) {
            /* Release: hands the slots back to the acquire in add(). */
            store_release(&earliest->ring->head, earliest->next);
            *earliest = readers[--count];
        }
    }
}

/* This races with them, and if it reads one just as it stops, the P's next event puts that right.
 */
void gort__trace_visit_running(int64_t time, trace_visit_fn visit, void *arg) {
    gort__race_ignore_begin();
    FOR_EACH_P(p) {
        const struct m *m = load_acquire(&p->m);
        const struct g *g = m && load_relaxed(&m->p) == p ? load_acquire(&m->g) : NULL;
        if (g && g != &m->g0) {
            struct trace_record record = {.time = time,
                                          .id = g->origin.id,
                                          .detail = (uintptr_t)g->origin.fn,
                                          .event = TRACE_RUN};
            visit(arg, p->id, &record, TRACE_NO_TEXT);
        }
    }
    gort__race_ignore_end();
}
