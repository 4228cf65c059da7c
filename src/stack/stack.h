/* stack.h: guarded stacks, in pools of one size each.
 *
 * Every stack comes with a record, which lies apart from it, starts with a struct stack and is
 * otherwise for the layer above. A record is zero when it is new, and keeps what it was given back
 * with until its stack is unmapped, which may zero it again. Records stay mapped until
 * gort__stacks_stop(), so one may be read by anybody at any time.
 *
 * Starting a goroutine must not fail once its spawn has succeeded. So address space is reserved
 * first, which can fail, and a stack is taken against the reservation later, which cannot.
 *
 * Nothing here calls malloc, and any thread inside the runtime may call any of it. */
#ifndef GORT_STACK_STACK_H
#define GORT_STACK_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

enum {
    STACK_RECORD_SIZE = 320, /* five cache lines, and aligned to one */
    STACK_MIN_SIZE = 16 << 10,
    STACK_SMALL_SIZE = 256 << 10, /* room for libc's largest frames */
    STACK_THREAD_SIZE = 8 << 20,  /* what a pthread usually has, and libraries are tested with */
    STACK_MAX_SIZE = 1 << 30,
};

struct stack_pool;

struct stack {
    char *top;                 /* where the first frame goes; a multiple of 16 */
    struct stack_arena *arena; /* the table that this record lies in */
    /* In a free list, or the segment beneath this one. Whoever has taken the stack may use it. */
    struct stack *next;
};

/* A place in a walk over all stacks. It starts from zero. */
struct stack_cursor {
    struct stack_arena *arena;
    size_t index;
};

/* Neither maps anything; stopping unmaps everything. `set_size` is GORT_STACK_SIZE, or 0. */
void gort__stacks_start(size_t set_size, bool guard_markers);
void gort__stacks_stop(void);

/* ---- Taking and giving ---- */

/* The two pools for goroutines that name no limit. Unless a size is set, a private stack is small,
 * and any other has a thread's size if address space is plentiful. That is asked once, and as late
 * as possible, since a program may call setrlimit or mlockall after gort_main. */
enum default_pool { POOL_ORDINARY, POOL_PRIVATE, DEFAULT_POOLS };
extern INTERNAL _Atomic(struct stack_pool *) gort__default_pools[DEFAULT_POOLS];
void gort__default_pool_choose(void);

static inline struct stack_pool *gort__default_pool(enum default_pool which) {
    /* Relaxed: a pool is ready for use from the start. */
    if (unlikely(!load_relaxed(&gort__default_pools[which]))) {
        gort__default_pool_choose();
    }
    return load_relaxed(&gort__default_pools[which]);
}

/* The pool whose stacks have at least `size` bytes; 0 means POOL_ORDINARY. */
struct stack_pool *gort__stack_pool(size_t size);
/* The size that it promises. */
size_t gort__stack_pool_limit(const struct stack_pool *pool);
/* Reserves between 1 and `count` stacks and returns how many, or returns 0. */
size_t gort__stack_reserve(struct stack_pool *pool, size_t count);
void gort__stack_unreserve(struct stack_pool *pool, size_t count);

struct stacks_taken {
    size_t count;
    bool are_cold; /* they had no pages, so the process grows by them */
};
/* Takes a stack against the caller's reservation, and while more can be had cheaply, takes up to
 * `most` in all against reservations of their own. Any may be bare (guard.h). */
struct stacks_taken gort__stack_take(struct stack_pool *pool, struct stack **out, size_t most);
/* Gives back stacks of one pool, the warmest last, and with them their reservations. */
void gort__stack_give(struct stack *const *stacks, size_t count);

/* ---- Giving back to the kernel ---- */

/* Makes the free stacks that still have pages stale, and returns whether there are any. */
bool gort__stacks_age(void);
/* About as much stack as the sweep discards in one call. Every page of it may have been touched,
 * and the monitor does nothing else meanwhile. */
enum { MOST_DISCARDED_AT_ONCE = 80 << 20 };
/* Discards the pages of a few stale stacks. Returns false if there were none. */
bool gort__stacks_trim(void);
/* Discards the pages of a few free stacks, at most `count`, whether they are stale or not. */
void gort__stacks_shed(struct stack_pool *pool, size_t count);

enum unmap_scope {
    UNMAP_BLOCKS, /* 64 neighbours at a time */
    UNMAP_GAPS,   /* those between stacks in use, which splits a mapping */
};
/* For one thread at a time. Unmaps a few stacks that have neither pages nor a reservation, and
 * returns false at the end of the walk. */
bool gort__stacks_unmap(struct stack_cursor *cursor, enum unmap_scope scope);
/* Whether the kernel has ever refused address space for stacks. */
bool gort__stacks_were_refused(void);

/* In between, no stack is unmapped and no record zeroed. For any other thread than the one that
 * unmaps, to act on a stack that it does not own. */
void gort__stacks_pin(void);
void gort__stacks_unpin(void);

/* ---- Looking ---- */

struct stack_usage {
    uint64_t reserved, resident; /* in bytes */
};
/* It takes no lock, but a few milliseconds, or longer where the page map is refused (os/pages.h).
 */
struct stack_usage gort__stacks_usage(void);

struct stack_pool *gort__stack_pool_of(const struct stack *stack);
/* The lowest usable address; the guard lies just below. */
char *gort__stack_bottom(const struct stack *stack);
/* The page boundary at `top` or just above it, and the distance from there to the bottom. */
char *gort__stack_end(const struct stack *stack);
size_t gort__stack_size(const struct stack *stack);
/* The size that its pool promises, which a large stack exceeds a little. */
size_t gort__stack_limit(const struct stack *stack);
size_t gort__stack_guard_size(const struct stack *stack);
/* Where the next guard begins. Above a large stack some pages go unused. */
char *gort__stack_slot_end(const struct stack *stack);

static inline bool gort__stack_holds(const struct stack *stack, const void *sp) {
    return (uintptr_t)sp >= (uintptr_t)gort__stack_bottom(stack) &&
           (uintptr_t)sp <= (uintptr_t)stack->top;
}

/* Walks the record of every stack in use, and of some that are free. It takes no lock. */
struct stack *gort__stack_next(struct stack_cursor *cursor);
/* The same, for only those whose guard was made by mprotect. */
struct stack *gort__stack_next_protected(struct stack_cursor *cursor);
/* The stack whose usable part or guard holds `address`, or NULL. Async-signal-safe, and slow. */
struct stack *gort__stack_at(const void *address);
/* Likewise, whether any of these addresses is mapped for stacks, used or not. The gaps that have
 * been unmapped between stacks may count too. */
bool gort__stacks_overlap(const void *start, size_t size, bool with_gaps);

/* For a process that is dying: leaves out of its core the stacks that have never been used. */
void gort__stacks_omit_unused(void);

#endif
