#include "debug/trace/ring.h"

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
    uint64_t dropped_earlier; /* in other traces */
};

struct note gort__trace_note;
static struct ring rings[TRACK_COUNT];
static struct lock shared_ring_lock;

static union slot *slot_at(const struct ring *ring, uint64_t index) {
    return &ring->slots[index % RING_SLOTS];
}

static char *name_byte(const struct ring *ring, uint64_t record_index, size_t offset) {
    size_t width = sizeof(union slot);
    return &slot_at(ring, record_index + 1 + offset / width)->text[offset % width];
}

/* Returns the number of slots that it took. */
static uint8_t put_name(const struct ring *ring, uint64_t record_index, const char *name) {
    size_t length = 0;
    for (; name[length] && length < TRACE_NAME_SIZE - 1; length++) {
        *name_byte(ring, record_index, length) = name[length];
    }
    *name_byte(ring, record_index, length) = '\0';
    return (uint8_t)(length / sizeof(union slot) + 1);
}

static void add(struct ring *ring, enum trace_event event, const struct g *g, uint64_t detail) {
    enum { MOST_SLOTS = 1 + TRACE_NAME_SIZE / sizeof(union slot), WAKE_AT = RING_SLOTS / 8 };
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
    if (g && event == TRACE_RUN) {
        record.detail = (uintptr_t)g->origin.fn;
        if (g->origin.extras && g->origin.extras->name) {
            record.name_slots = put_name(ring, tail, g->origin.extras->name);
        }
    } else if (g && event == TRACE_STOP && detail == G_WAITING) {
        record.reason = g->reason;
    }
    slot_at(ring, tail)->record = record;
    uint64_t taken = 1U + record.name_slots;
    /* Release: hands the slots to the acquire in gort__trace_rings_drain(). */
    store_release(&ring->tail, tail + taken);
    if (used < WAKE_AT && used + taken >= WAKE_AT) {
        gort__note_wake(&gort__trace_note);
    }
}

static void record_event(enum trace_event event, struct p *p, const struct g *g, uint64_t detail) {
    if (p) {
        add(&rings[p - gort__procs], event, g, detail);
        return;
    }
    gort__lock(&shared_ring_lock, RANK_LEAF);
    add(&rings[TRACK_NO_P], event, g, detail);
    gort__unlock(&shared_ring_lock, RANK_LEAF);
}

void gort__trace_rings_open(void) {
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        store_release(&ring->head, load_acquire(&ring->tail));
        ring->dropped_earlier = load_relaxed(&ring->dropped);
    }
    store_release(&gort__tracer, record_event);
    atomic_fetch_or(&gort__observers, OBSERVER_TRACER);
}

uint64_t gort__trace_rings_close(void) {
    atomic_fetch_and(&gort__observers, ~(unsigned)OBSERVER_TRACER);
    uint64_t dropped = 0;
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        dropped += load_relaxed(&ring->dropped) - ring->dropped_earlier;
    }
    return dropped;
}

/* They stay mapped, since a P may be in the middle of add(). Its record may then read as zero. */
void gort__trace_rings_discard(void) {
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        if (load_acquire(&ring->tail) > 0 && ring->slots) {
            gort__os_discard(ring->slots, RING_SLOTS * sizeof(union slot));
        }
    }
}

void gort__trace_rings_free(void) {
    for (struct ring *ring = rings; ring < rings + TRACK_COUNT; ring++) {
        if (ring->slots) {
            gort__os_unmap(ring->slots, RING_SLOTS * sizeof(union slot));
            ring->slots = NULL;
            store_relaxed(&ring->head, 0);
            store_relaxed(&ring->tail, 0);
        }
    }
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

static void visit_first(struct reader *reader, trace_visit_fn visit) {
    const struct trace_record *record = &slot_at(reader->ring, reader->next)->record;
    char name[TRACE_NAME_SIZE];
    name[0] = '\0';
    for (size_t i = 0; record->name_slots > 0 && (i == 0 || name[i - 1]); i++) {
        name[i] = *name_byte(reader->ring, reader->next, i);
    }
    if (record->time != 0) {
        visit((int)(reader->ring - rings), record, name);
    }
    reader->next += 1U + record->name_slots;
}

/* A wake-up is recorded before the goroutine can run, so it is visited before that run. */
void gort__trace_rings_drain(int64_t until, trace_visit_fn visit) {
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
        visit_first(earliest, visit);
        if (!first_until(earliest, until)) {
            /* Release: hands the slots back to the acquire in add(). */
            store_release(&earliest->ring->head, earliest->next);
            *earliest = readers[--count];
        }
    }
}
