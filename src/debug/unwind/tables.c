#include "debug/unwind/tables.h"

#include <stdbool.h>
#include <sys/mman.h>

#include "base/compiler.h"
#include "os/memory.h"

/* More mappings than this are never given back. Each is at least a page. */
enum { MOST_MAPPINGS = 1 << 17 };
/* With more generations than this in use at once, a report goes without names. */
enum { SLOT_COUNT = 16 };
enum { FREE = 0, CHANGING = -1 };

struct mapping {
    _Atomic(void *) start; /* NULL once it has gone */
    _Atomic size_t size;
};

struct tables {
    _Atomic int references; /* or FREE or CHANGING. The other fields are good while one is held */
    _Atomic bool is_kept;   /* for later reports, which counts as a reference */
    uint64_t generation;
    void *state;
    struct mapping *mappings;
    _Atomic size_t mapping_count;
};

static struct tables slots[SLOT_COUNT];
static THREAD_LOCAL struct tables *in_use;

/* ---- Memory ---- */

static size_t recorded_count(const struct tables *tables) {
    size_t count = atomic_load(&tables->mapping_count);
    return count < MOST_MAPPINGS ? count : MOST_MAPPINGS;
}

/* Not inlined, so that the thread-local's address outlives no switch. */
NOINLINE void *gort__tables_use(struct tables *tables) {
    in_use = tables;
    return tables->state;
}

void *gort__tables_map(void *start, size_t size, int access, int flags, int fd, off_t offset) {
    start = mmap(start, size, access, flags, fd, offset);
    size_t index = start == MAP_FAILED ? SIZE_MAX : atomic_fetch_add(&in_use->mapping_count, 1);
    if (index < MOST_MAPPINGS) {
        atomic_store(&in_use->mappings[index].size, size);
        atomic_store(&in_use->mappings[index].start, start);
    }
    return start;
}

/* A part of a mapping keeps its addresses, or the whole would later take a stranger's with it. */
int gort__tables_unmap(void *start, size_t size) {
    for (size_t i = recorded_count(in_use); i-- > 0;) {
        struct mapping *mapping = &in_use->mappings[i];
        if (atomic_load(&mapping->start) == start && atomic_load(&mapping->size) == size) {
            atomic_store(&mapping->start, NULL);
            return munmap(start, size);
        }
    }
    gort__os_discard(start, size);
    return 0;
}

static void empty(struct tables *tables) {
    for (size_t i = 0; i < recorded_count(tables); i++) {
        void *start = atomic_load(&tables->mappings[i].start);
        if (start) {
            gort__os_unmap(start, atomic_load(&tables->mappings[i].size));
        }
    }
    if (tables->mappings) {
        gort__os_unmap(tables->mappings, MOST_MAPPINGS * sizeof *tables->mappings);
    }
    atomic_store(&tables->mapping_count, 0);
    atomic_store(&tables->references, FREE);
}

/* ---- References ---- */

static bool retain(struct tables *tables) {
    int count = atomic_load(&tables->references);
    while (count > 0 && !atomic_compare_exchange_weak(&tables->references, &count, count + 1)) {
    }
    return count > 0;
}

void gort__tables_put(struct tables *tables) {
    int count = atomic_load(&tables->references);
    while (!atomic_compare_exchange_weak(&tables->references, &count,
                                         count == 1 ? CHANGING : count - 1)) {
    }
    if (count == 1) {
        empty(tables);
    }
}

static void forget(struct tables *tables) {
    if (retain(tables)) {
        if (atomic_exchange(&tables->is_kept, false)) {
            gort__tables_put(tables);
        }
        gort__tables_put(tables);
    }
}

void gort__tables_forget(void) {
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        forget(&slots[i]);
    }
}

static struct tables *fill(struct tables *tables, uint64_t generation, void *(*create)(void)) {
    tables->generation = generation;
    tables->mappings = gort__os_map(MOST_MAPPINGS * sizeof *tables->mappings);
    gort__tables_use(tables);
    tables->state = tables->mappings ? create() : NULL;
    if (!tables->state) {
        empty(tables);
        return NULL;
    }
    atomic_store(&tables->is_kept, true);
    atomic_store(&tables->references, 2);
    return tables;
}

struct tables *gort__tables_get(uint64_t generation, void *(*create)(void)) {
    for (struct tables *tables = slots; tables < slots + SLOT_COUNT; tables++) {
        if (retain(tables)) {
            if (tables->generation == generation && atomic_load(&tables->is_kept)) {
                return tables;
            }
            forget(tables);
            gort__tables_put(tables);
        }
    }
    for (struct tables *tables = slots; tables < slots + SLOT_COUNT; tables++) {
        if (atomic_compare_exchange_strong(&tables->references, &(int){FREE}, CHANGING)) {
            return fill(tables, generation, create);
        }
    }
    return NULL;
}
