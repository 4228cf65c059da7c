/* lines.h: the caches. An access costs a little if the CPU has the line, and otherwise a transfer,
 * for which each line has one queue. Caches are endless, and all CPUs are equally far apart. */
#ifndef SCALE_LINES_H
#define SCALE_LINES_H

#include <stddef.h>

#include "cpus.h"

enum { LINE = 64, PAGE = 4096 };

/* Addresses this far apart share a struct line. */
#define SHADOW_SIZE (UINT64_C(1) << 40)

struct line {
    _Alignas(LINE) uint64_t sharers[MAX_CPUS / 64];
    picos hot_until;  /* 0 if nobody has had it */
    picos free_at;    /* when its queue will be empty */
    picos kept_until; /* when its holders lose it, if any are `queued` */
    int16_t owner;    /* the CPU that may write it, plus one */
    int16_t queued, queued_writes;
    bool ends_dirty;
    bool page_present; /* in the first of each page */
};
_Static_assert(sizeof(struct line) == LINE, "the shadow is as large as what it shadows");

extern struct line *shadow;

void map_shadow(void);
void forget_pages(uintptr_t start, size_t size);
void touch_page(uintptr_t address);
void touch_slowly(uintptr_t address, enum kind kind, void **frame);

/* Waits for the thread's buffered stores, as a locked instruction or a fence does. */
void drain_stores(void **frame);

INLINE struct line *line_of(uintptr_t address) {
    return &shadow[address % SHADOW_SIZE / LINE];
}

INLINE bool has(const struct line *line, bool to_write) {
    return to_write ? line->owner == here.owner : (line->sharers[here.word] & here.bit) != 0;
}

INLINE void touch(const void *pointer, enum kind kind, void **frame) {
    advance(cost.access);
    const struct line *line = line_of((uintptr_t)pointer);
    if (__builtin_expect(!has(line, kind == WRITE || kind == ATOMIC) || now < line->hot_until, 0)) {
        touch_slowly((uintptr_t)pointer, kind, frame);
    }
}

INLINE void touch_range(const void *start, size_t size, enum kind kind, void **frame) {
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + size; at += LINE - at % LINE) {
        touch((void *)at, kind, frame);
    }
}

INLINE void touch_locked(const void *pointer, void **frame) {
    drain_stores(frame);
    self->last_atomic = (uintptr_t)pointer;
    touch(pointer, ATOMIC, frame);
    now += cost.atomic;
}

#endif
