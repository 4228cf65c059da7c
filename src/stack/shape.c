/* shape.c: a wide stack costs one page table, and no more.
 *
 * Guard markers are entries in page tables, so a guard needs a table just as a touched page does.
 * Wide slots are therefore a whole number of tables long, and begin in the middle of one. Then the
 * top of each stack shares its table with the guard of the next:
 *
 *     slots    | guard | 9 MiB for stack 0         | guard | 9 MiB for stack 1         |
 *     tables   |  used |      |      |      |     used     |      |      |      | used
 *
 * A slot of 9 MiB, for a stack of exactly 8, would need three tables for every two stacks. */
#include "stack/shape.h"

#include "base/compiler.h"
#include "base/observers.h"
#include "os/memory.h"
#include "stack/stack.h"

enum {
    NARROW_GUARD_SIZE = 64 << 10,
    /* Slots are a multiple of the page size apart, so their first frames would all compete for the
     * same few cache sets. Each starts up to 15 lines lower, which leaves 3 KiB of its first page.
     */
    LINE_STAGGER_STEP = 5 * 64,
    LINE_STAGGER_SPAN = 1024,
    /* The first pages of wide slots would likewise compete for one set of the TLB, and their
     * entries in the page tables for one cache set. A line holds the entries of 8 pages. */
    PAGE_STAGGER_STEP = 11,
    PAGE_STAGGER_SPAN = WIDE_GUARD_SIZE - (64 << 10),
};

/* Room for over a million and a half wide stacks. */
#define PLENTY ((size_t)16 << 40)

static _Atomic bool is_scarce; /* relaxed: those who race to find out get the same answer */

static size_t round_up(size_t size, size_t power_of_two) {
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

void gort__shapes_start(void) {
    store_relaxed(&is_scarce, false);
}

/* A sanitizer keeps a record of every byte of a stack, whether or not it is used. */
bool gort__address_space_is_plentiful(void) {
    if (!load_relaxed(&is_scarce) &&
        (gort__observed_by(OBSERVER_SANITIZER) || !gort__os_maps_for_free(PLENTY))) {
        store_relaxed(&is_scarce, true);
    }
    return !load_relaxed(&is_scarce);
}

struct stack_shape gort__shape_for(size_t limit) {
    if (limit >= STACK_THREAD_SIZE && gort__address_space_is_plentiful()) {
        size_t slot_size = round_up(WIDE_GUARD_SIZE + limit + PAGE_STAGGER_SPAN, PAGE_TABLE_SPAN);
        return (struct stack_shape){limit, WIDE_GUARD_SIZE, slot_size, .is_wide = true};
    }
    return (struct stack_shape){limit, NARROW_GUARD_SIZE, NARROW_GUARD_SIZE + limit, false};
}

char *gort__shape_top(const struct stack_shape *shape, char *slot_end, size_t number) {
    size_t pages = shape->is_wide ? number * PAGE_STAGGER_STEP : 0;
    return slot_end - pages * gort__os_page_size() % PAGE_STAGGER_SPAN -
           number * LINE_STAGGER_STEP % LINE_STAGGER_SPAN;
}

char *gort__shape_slot_end(const struct stack_shape *shape, char *top) {
    return (char *)round_up((uintptr_t)top, shape->is_wide ? WIDE_GUARD_SIZE : LINE_STAGGER_SPAN);
}
