/* guard.c: installs each kind of guard, and keeps count of the mappings that they take. */
#include "stack/guard.h"

#include <errno.h>

#include "os/fence.h"
#include "os/memory.h"
#include "os/pages.h"

enum markers { MARKERS_UNTRIED, MARKERS_WORK, MARKERS_ABSENT };
enum { FENCES_UNTRIED = -1, FENCES_ABSENT = -2 };

/* Relaxed throughout: threads that race to find something out come to the same answer, and the
 * share need not be exact. ran_out reaches whoever takes a bare stack by the locks in between. */
static struct {
    _Atomic enum markers markers;
    _Atomic int fences; /* or their descriptor */
    _Atomic bool ran_out;
    _Atomic size_t protected_count;
    _Atomic size_t mapping_limit; /* 0 until it is needed */
} guards;

void gort__guards_start(bool try_markers) {
    store_relaxed(&guards.markers, try_markers ? MARKERS_UNTRIED : MARKERS_ABSENT);
    store_relaxed(&guards.fences, FENCES_UNTRIED);
    store_relaxed(&guards.ran_out, false);
    store_relaxed(&guards.protected_count, 0);
    store_relaxed(&guards.mapping_limit, 0);
}

void gort__guards_stop(void) {
    int fences = atomic_exchange(&guards.fences, FENCES_UNTRIED);
    if (fences >= 0) {
        gort__os_fences_close(fences);
    }
}

size_t gort__mapping_limit(void) {
    if (load_relaxed(&guards.mapping_limit) == 0) {
        store_relaxed(&guards.mapping_limit, gort__os_mapping_limit());
    }
    return load_relaxed(&guards.mapping_limit);
}

bool gort__guard_markers_work(void) {
    return load_relaxed(&guards.markers) == MARKERS_WORK;
}

bool gort__guards_ran_out(void) {
    return load_relaxed(&guards.ran_out);
}

bool gort__guards_are_spent(void) {
    return load_relaxed(&guards.protected_count) >= gort__mapping_limit() / 2 / 2;
}

static size_t guard_size(struct slots slots) {
    return slots.arena->shape.guard_size;
}

/* Returns how many slots, from the lowest, now have markers. */
static size_t install_markers(struct slots slots) {
    enum markers markers = load_relaxed(&guards.markers);
    if (markers == MARKERS_ABSENT) {
        return 0;
    }
    struct iovec ranges[GUARD_BATCH];
    size_t count = 0;
    for (struct slots left = slots; left.bits; left.bits &= left.bits - 1) {
        ranges[count++] = (struct iovec){gort__start_of(left), guard_size(left)};
    }
    size_t done = gort__os_advise(PAGES_GUARD, ranges, count);
    if (markers == MARKERS_UNTRIED) {
        /* qemu-user accepts the advice and does nothing. */
        bool work = done > 0 && gort__os_would_fault(gort__start_of(slots));
        store_relaxed(&guards.markers, work ? MARKERS_WORK : MARKERS_ABSENT);
        return work ? done : 0;
    }
    return done;
}

static bool protect(struct slots slot) {
    if (!gort__os_protect(gort__start_of(slot), guard_size(slot))) {
        return false;
    }
    atomic_fetch_add(&guards.protected_count, 1);
    /* In this order: as soon as it counts as protected, somebody may make it bare again. */
    atomic_fetch_and(&gort__block_of(slot)->bare, ~slot.bits);
    atomic_fetch_or(&gort__block_of(slot)->protected, slot.bits);
    return true;
}

static void open_fences(void) {
    int opened = gort__os_fences_open();
    int untried = FENCES_UNTRIED;
    if (opened != -EMFILE &&
        !atomic_compare_exchange_strong(&guards.fences, &untried,
                                        opened < 0 ? FENCES_ABSENT : opened) &&
        opened >= 0) {
        gort__os_fences_close(opened);
    }
}

/* Once fences are in use they come first, so that their ranges touch and merge. */
static bool fence(struct slots slot) {
    if (load_relaxed(&guards.fences) == FENCES_UNTRIED && gort__guards_are_spent()) {
        open_fences();
    }
    int fences = load_relaxed(&guards.fences);
    char *start = gort__start_of(slot);
    return fences >= 0 && gort__os_fences_allow(fences, start, slot.arena->shape.slot_size) &&
           gort__os_fence(fences, start, guard_size(slot));
}

static void leave_bare(struct slots slot) {
    store_relaxed(&guards.ran_out, true);
    atomic_fetch_or(&gort__block_of(slot)->bare, slot.bits);
}

/* The parts of a mapping that was split before its first touch can never be merged again, so taking
 * a guard away would free only one of its two mappings. */
static void touch_before_splitting(struct slots slots) {
    ((volatile char *)gort__top_of(slots))[-1] = 0;
}

void gort__guards_install(struct slots slots) {
    for (size_t marked = install_markers(slots); marked > 0; marked--) {
        slots.bits &= slots.bits - 1;
    }
    if (slots.bits) {
        touch_before_splitting(slots);
    }
    for (struct slots slot = slots; (slot.bits = slots.bits & -slots.bits);) {
        if (!fence(slot) && (gort__guards_are_spent() || !protect(slot))) {
            leave_bare(slot);
        }
        slots.bits -= slot.bits;
    }
}

void gort__guards_forget(struct slots slots) {
    struct block *block = gort__block_of(slots);
    uint64_t protected = atomic_fetch_and(&block->protected, ~slots.bits) & slots.bits;
    atomic_fetch_sub(&guards.protected_count, gort__bit_count(protected));
    atomic_fetch_and(&block->bare, ~slots.bits);
}

bool gort__stack_is_unguarded(const struct stack *stack) {
    struct slots slot = gort__slot_of(stack);
    return load_relaxed(&gort__block_of(slot)->bare) & slot.bits;
}

bool gort__stack_protect(const struct stack *stack) {
    return protect(gort__slot_of(stack));
}

bool gort__stack_unprotect(const struct stack *stack) {
    struct slots slot = gort__slot_of(stack);
    if (!(load_relaxed(&gort__block_of(slot)->protected) & slot.bits) ||
        !gort__os_unprotect(gort__start_of(slot), guard_size(slot))) {
        return false;
    }
    gort__guards_forget(slot);
    leave_bare(slot);
    return true;
}
