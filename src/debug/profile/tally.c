#include "debug/profile/tally.h"

#include "base/lock.h"
#include "base/race.h"
#include "frames/walk.h"
#include "os/memory.h"
#include "sync/labels.h"

/* Room for about 100,000 stacks. Only the part in use takes memory. */
enum { TABLE_SIZE = 32 << 20, BUCKET_COUNT = 1 << 14, LONGEST_NAME = 255 };

struct table {
    _Atomic(struct tally_entry *) buckets[BUCKET_COUNT];
    _Atomic size_t used;
    struct tally_entry *surplus; /* for whatever finds the table full */
};

static uint64_t mix(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, size - i < sizeof word ? size - i : sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

struct piece {
    const void *bytes;
    size_t size;
};

/* All of a sample, in the order in which an entry stores it. A name may lack its terminator. */
enum { PIECE_COUNT = 3 };

static void split(const struct sample *sample, struct piece pieces[PIECE_COUNT]) {
    pieces[0] = (struct piece){sample->pcs, sample->circumstances.depth * sizeof *sample->pcs};
    pieces[1] = (struct piece){sample->name, sample->circumstances.name_size};
    pieces[2] = (struct piece){sample->labels, sample->circumstances.labels_size};
}

static bool holds(const struct tally_entry *entry, const struct sample *sample,
                  const struct piece *pieces) {
    struct piece own[PIECE_COUNT];
    split(&entry->sample, own);
    bool same = memcmp(&entry->sample.circumstances, &sample->circumstances,
                       sizeof sample->circumstances) == 0;
    for (int i = 0; same && i < PIECE_COUNT; i++) {
        same = own[i].size == 0 || memcmp(own[i].bytes, pieces[i].bytes, own[i].size) == 0;
    }
    return same;
}

/* Each piece is followed by a zero byte. Returns NULL if the table is full. */
static struct tally_entry *make_entry(struct table *table, const struct sample *sample,
                                      const struct piece *pieces) {
    size_t size = sizeof(struct tally_entry) + pieces[0].size + pieces[1].size + pieces[2].size;
    size = (size + PIECE_COUNT + 7) & ~(size_t)7;
    size_t offset = atomic_fetch_add(&table->used, size);
    if (offset + size > TABLE_SIZE) {
        return NULL;
    }
    struct tally_entry *entry = (struct tally_entry *)((char *)table + offset);
    char *copies[PIECE_COUNT];
    char *next = (char *)entry->storage;
    for (int i = 0; i < PIECE_COUNT; i++) {
        copies[i] = pieces[i].size > 0 ? memcpy(next, pieces[i].bytes, pieces[i].size) : next;
        next += pieces[i].size + 1;
    }
    entry->sample = (struct sample){sample->circumstances, entry->storage, copies[1], copies[2]};
    return entry;
}

static struct tally_entry *find_entry(struct table *table, const struct sample *sample) {
    struct piece pieces[PIECE_COUNT];
    split(sample, pieces);
    uint64_t hash = mix(0, &sample->circumstances, sizeof sample->circumstances);
    for (int i = 0; i < PIECE_COUNT; i++) {
        hash = mix(hash, pieces[i].bytes, pieces[i].size);
    }
    _Atomic(struct tally_entry *) *bucket = &table->buckets[hash % BUCKET_COUNT];
    /* Acquire: pairs with the exchange below. */
    struct tally_entry *first = load_acquire(bucket);
    for (struct tally_entry *entry = first; entry; entry = entry->next) {
        if (holds(entry, sample, pieces)) {
            return entry;
        }
    }
    struct tally_entry *entry = make_entry(table, sample, pieces);
    if (!entry) {
        return table->surplus;
    }
    do {
        entry->next = first;
    } while (!atomic_compare_exchange_weak(bucket, &first, entry));
    return entry;
}

/* Sequentially consistent: the count and then the load of the table, against the store and then the
 * load in gort__tally_close(). So either the adder finds it closed, or the closer waits. */
void gort__tally_add(struct tally *tally, const struct sample *sample, int64_t count,
                     int64_t time) {
    atomic_fetch_add(&tally->adder_count, 1);
    struct table *table = atomic_load(&tally->open_table);
    if (table) {
        gort__race_ignore_begin();
        struct tally_entry *entry = find_entry(table, sample);
        atomic_fetch_add(&entry->count, count);
        atomic_fetch_add(&entry->time, time);
        gort__race_ignore_end();
    }
    atomic_fetch_sub(&tally->adder_count, 1);
}

/* Not inlined, or gcc warns that a name in a short array could not be this long. */
NOINLINE void gort__sample_label(struct sample *sample, const char *name, const char *labels) {
    gort__race_ignore_begin(); /* the caller need not be their owner */
    sample->name = name;
    sample->circumstances.name_size = (uint16_t)(name ? strnlen(name, LONGEST_NAME) : 0);
    sample->labels = labels;
    sample->circumstances.labels_size = (uint16_t)gort__labels_size(labels);
    gort__race_ignore_end();
}

void gort__tally_add_stack(struct tally *tally, const struct g *g, struct registers *registers,
                           const char *state, int64_t count, int64_t time) {
    uintptr_t pcs[PROFILE_DEPTH];
    struct sample sample = {{.function = (uintptr_t)g->origin.fn, .state = state}, .pcs = pcs};
    const char *sp = (const char *)registers->general[ARCH_SP];
    bool is_on_stack = g->stack.arena && gort__stack_holds(&g->stack, sp);
    sample.circumstances.depth =
        gort__walk(registers, is_on_stack ? (size_t)(g->stack.top - sp) : 0, pcs, PROFILE_DEPTH);
    gort__sample_label(&sample, g->origin.options ? g->origin.options->name : NULL,
                       gort__labels_of(g));
    gort__tally_add(tally, &sample, count, time);
}

int gort__tally_open(struct tally *tally) {
    struct table *table = gort__os_map(TABLE_SIZE);
    if (!table) {
        return -ENOMEM;
    }
    store_relaxed(&table->used, sizeof *table);
    table->surplus = find_entry(table, &(struct sample){.circumstances.state = "table full"});
    tally->table = table;
    atomic_store(&tally->open_table, table);
    return 0;
}

void gort__tally_close(struct tally *tally) {
    atomic_store(&tally->open_table, NULL);
    for (unsigned round = 0; atomic_load(&tally->adder_count) > 0;) {
        gort__back_off(&round);
    }
}

void gort__tally_each(const struct tally *tally,
                      void (*visit)(const struct tally_entry *entry, void *arg), void *arg) {
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        for (const struct tally_entry *entry = load_relaxed(&tally->table->buckets[i]); entry;
             entry = entry->next) {
            if (load_relaxed(&entry->count) > 0 || load_relaxed(&entry->time) > 0) {
                visit(entry, arg);
            }
        }
    }
}

void gort__tally_free(struct tally *tally) {
    gort__os_unmap(tally->table, TABLE_SIZE);
    tally->table = NULL;
}
