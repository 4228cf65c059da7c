/* stack.c: the pools.
 *
 * A free stack is recent, stale or vacant, and they are handed out in that order. The first two
 * still have their pages. Ageing makes the recent ones stale, and those that nobody has wanted by
 * the next ageing are trimmed, which leaves them vacant and in the care of space.c.
 *
 * Recent and stale stacks lie in shards, and so do some spare reservations. A thread gives to its
 * own shard and looks there first, so threads that each end about as many goroutines as they start
 * write to nothing in common. It takes from the others before it lets the process grow. */
#include "stack/stack.h"

#include "os/memory.h"
#include "os/pages.h"
#include "stack/guard.h"
#include "stack/space.h"
#include "stack/usage.h"

enum {
    SIZE_CLASSES = 17,
    SHARDS = 64,
    RESERVATION_REFILL = 128, /* what a shard takes beyond what is needed at once */
    TRIM_BATCH = 32,
};
_Static_assert(STACK_MIN_SIZE << (SIZE_CLASSES - 1) == STACK_MAX_SIZE, "a class for each power");

enum age { RECENT, STALE };

/* Written under its lock. Others read it without, to see whether locking is worth while. */
struct shard {
    struct lock lock;
    _Atomic size_t reservations; /* those not yet given out */
    _Atomic(struct stack *) free[STALE + 1];
};

struct stack_pool {
    struct space space;
};

/* GORT_STACK_SIZE, and then the powers of two. */
static struct stack_pool pools[1 + SIZE_CLASSES];
/* A thread's shards lie together, and apart from any other's. */
static struct { OWN_CACHE_LINE struct shard of_pool[COUNT_OF(pools)]; } shards[SHARDS];

_Atomic(struct stack_pool *) gort__default_pools[DEFAULT_POOLS];

static _Atomic size_t thread_count; /* that have ever had a shard */
static THREAD_LOCAL size_t thread_number;

#define FOR_EACH_POOL_IN_USE(pool)                                                       \
    for (struct stack_pool * (pool) = pools; (pool) < pools + COUNT_OF(pools); (pool)++) \
        if (load_relaxed(&(pool)->space.first))

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t shard_count(void) {
    return smaller(atomic_load(&thread_count), SHARDS);
}

static struct shard *shard_at(const struct stack_pool *pool, size_t index) {
    return &shards[index].of_pool[pool - pools];
}

/* Not inlined, so that the thread-local's address outlives no switch. */
static NOINLINE size_t own_index(void) {
    if (unlikely(thread_number == 0)) {
        thread_number = atomic_fetch_add(&thread_count, 1) + 1;
    }
    return (thread_number - 1) % SHARDS;
}

static struct shard *own_shard(const struct stack_pool *pool) {
    return shard_at(pool, own_index());
}

static struct stack_pool *pool_holding(size_t size) {
    GORT_ASSERT(size <= STACK_MAX_SIZE);
    struct stack_pool *pool = &pools[1];
    while (pool->space.limit < size) {
        pool++;
    }
    size_t set_size = pools->space.limit;
    return size <= set_size && set_size <= pool->space.limit ? pools : pool;
}

void gort__stacks_start(size_t set_size, bool guard_markers) {
    size_t page = gort__os_page_size();
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        size_t size = i == 0 ? set_size : (size_t)STACK_MIN_SIZE << (i - 1);
        pools[i].space.pool = &pools[i];
        pools[i].space.limit = (size + page - 1) / page * page;
    }
    store_relaxed(&gort__default_pools[POOL_ORDINARY], set_size ? pools : NULL);
    store_relaxed(&gort__default_pools[POOL_PRIVATE],
                  set_size ? pools : pool_holding(STACK_SMALL_SIZE));
    gort__shapes_start();
    gort__spaces_start();
    gort__guards_start(guard_markers);
}

void gort__stacks_stop(void) {
    FOR_EACH_POOL_IN_USE(pool) {
        for (size_t i = 0; i < SHARDS; i++) {
            *shard_at(pool, i) = (struct shard){0};
        }
        gort__space_stop(&pool->space);
    }
    gort__guards_stop();
}

void gort__default_pool_choose(void) {
    size_t size = gort__address_space_is_plentiful() ? STACK_THREAD_SIZE : STACK_SMALL_SIZE;
    atomic_compare_exchange_strong(&gort__default_pools[POOL_ORDINARY],
                                   &(struct stack_pool *){NULL}, pool_holding(size));
}

struct stack_pool *gort__stack_pool(size_t size) {
    return size == 0 ? gort__default_pool(POOL_ORDINARY) : pool_holding(size);
}

/* ---- Reserving ---- */

static size_t take_reservations(struct shard *shard, size_t most) {
    if (load_relaxed(&shard->reservations) == 0) {
        return 0;
    }
    gort__lock(&shard->lock, RANK_STACK);
    size_t count = smaller(most, load_relaxed(&shard->reservations));
    add_owned(&shard->reservations, -count);
    gort__unlock(&shard->lock, RANK_STACK);
    return count;
}

void gort__stack_unreserve(struct stack_pool *pool, size_t count) {
    if (count > 0) {
        struct shard *shard = own_shard(pool);
        gort__lock(&shard->lock, RANK_STACK);
        add_owned(&shard->reservations, count);
        gort__unlock(&shard->lock, RANK_STACK);
    }
}

static void gather_reservations(struct stack_pool *pool) {
    size_t count = 0;
    for (size_t i = 0; i < shard_count(); i++) {
        count += take_reservations(shard_at(pool, i), SIZE_MAX);
    }
    if (count > 0) {
        gort__space_unreserve(&pool->space, count);
    }
}

static size_t reserve(struct stack_pool *pool, size_t count, bool may_grow) {
    size_t reserved = take_reservations(own_shard(pool), count);
    if (reserved > 0) {
        return reserved;
    }
    reserved = gort__space_reserve(&pool->space, count + RESERVATION_REFILL);
    if (reserved == 0 && may_grow) {
        gather_reservations(pool);
        reserved = gort__space_reserve_or_grow(&pool->space, count + RESERVATION_REFILL);
    }
    count = smaller(count, reserved);
    gort__stack_unreserve(pool, reserved - count);
    return count;
}

size_t gort__stack_pool_limit(const struct stack_pool *pool) {
    return pool->space.limit;
}

size_t gort__stack_reserve(struct stack_pool *pool, size_t count) {
    return reserve(pool, count, true);
}

/* ---- Taking and giving ---- */

static size_t take_listed(struct shard *shard, enum age age, struct stack **out, size_t most) {
    if (!load_relaxed(&shard->free[age])) {
        return 0;
    }
    gort__lock(&shard->lock, RANK_STACK);
    size_t count = 0;
    struct stack *stack = load_relaxed(&shard->free[age]);
    for (; stack && count < most; stack = stack->next) {
        out[count++] = stack;
    }
    store_relaxed(&shard->free[age], stack);
    gort__unlock(&shard->lock, RANK_STACK);
    return count;
}

/* From the first shard that has any, starting with the caller's. */
static size_t take_aged(struct stack_pool *pool, enum age age, struct stack **out, size_t most) {
    size_t own = own_index();
    size_t count = take_listed(shard_at(pool, own), age, out, most);
    for (size_t i = 1; count == 0 && i < shard_count(); i++) {
        count = take_listed(shard_at(pool, (own + i) % shard_count()), age, out, most);
    }
    return count;
}

static size_t take_warm(struct stack_pool *pool, struct stack **out, size_t most) {
    size_t count = take_aged(pool, RECENT, out, most);
    return count > 0 ? count : take_aged(pool, STALE, out, most);
}

struct stacks_taken gort__stack_take(struct stack_pool *pool, struct stack **out, size_t most) {
    /* Every slot may be reserved by goroutines yet to start, which must not come one by one. */
    most = most > 1 ? 1 + reserve(pool, most - 1, !gort__stacks_were_refused()) : 1;
    for (unsigned round = 0;; gort__back_off(&round)) {
        size_t warm = take_warm(pool, out, most);
        size_t count = warm > 0 ? warm : gort__space_take(&pool->space, out, most);
        if (count > 0) {
            gort__stack_unreserve(pool, most - count);
            return (struct stacks_taken){count, .are_cold = warm == 0};
        }
    }
}

void gort__stack_give(struct stack *const *stacks, size_t count) {
    if (count == 0) {
        return;
    }
    for (size_t i = 1; i < count; i++) {
        stacks[i]->next = stacks[i - 1];
    }
    struct shard *shard = own_shard(gort__stack_pool_of(stacks[0]));
    gort__lock(&shard->lock, RANK_STACK);
    stacks[0]->next = load_relaxed(&shard->free[RECENT]);
    store_relaxed(&shard->free[RECENT], stacks[count - 1]);
    add_owned(&shard->reservations, count);
    gort__unlock(&shard->lock, RANK_STACK);
}

/* ---- Giving memory back ---- */

static bool age_shard(struct shard *shard) {
    if (load_relaxed(&shard->free[RECENT])) {
        gort__lock(&shard->lock, RANK_STACK);
        if (!load_relaxed(&shard->free[STALE])) {
            store_relaxed(&shard->free[STALE], load_relaxed(&shard->free[RECENT]));
            store_relaxed(&shard->free[RECENT], NULL);
        }
        gort__unlock(&shard->lock, RANK_STACK);
    }
    return load_relaxed(&shard->free[STALE]) != NULL;
}

bool gort__stacks_age(void) {
    bool any_stale = false;
    FOR_EACH_POOL_IN_USE(pool) {
        for (size_t i = 0; i < shard_count(); i++) {
            any_stale |= age_shard(shard_at(pool, i));
        }
        gather_reservations(pool);
    }
    return any_stale;
}

static size_t trim_batch(const struct stack_pool *pool) {
    size_t count = smaller(MOST_DISCARDED_AT_ONCE / pool->space.limit, TRIM_BATCH);
    return count > 0 ? count : 1;
}

static void discard(struct stack_pool *pool, struct stack *const *stacks, size_t count) {
    struct iovec ranges[TRIM_BATCH];
    for (size_t i = 0; i < count; i++) {
        ranges[i] = (struct iovec){gort__stack_bottom(stacks[i]), gort__stack_size(stacks[i])};
    }
    gort__os_advise(PAGES_DISCARD, ranges, count);
    gort__space_vacate(&pool->space, stacks, count);
}

bool gort__stacks_trim(void) {
    struct stack *stacks[TRIM_BATCH];
    FOR_EACH_POOL_IN_USE(pool) {
        size_t count = take_aged(pool, STALE, stacks, trim_batch(pool));
        if (count > 0) {
            discard(pool, stacks, count);
            return true;
        }
    }
    return false;
}

void gort__stacks_shed(struct stack_pool *pool, size_t count) {
    struct stack *stacks[TRIM_BATCH];
    count = take_warm(pool, stacks, smaller(count, TRIM_BATCH));
    if (count > 0) {
        discard(pool, stacks, count);
    }
}

/* ---- Walks ---- */

/* The arena after this one in any pool; after NULL comes the first of all. */
static struct stack_arena *arena_after(const struct stack_arena *arena) {
    struct stack_arena *next = arena ? load_acquire(&arena->next) : NULL;
    for (struct stack_pool *pool = arena ? arena->pool + 1 : pools;
         !next && pool < pools + COUNT_OF(pools); pool++) {
        next = load_acquire(&pool->space.first);
    }
    return next;
}

static bool go_to_next_arena(struct stack_cursor *cursor) {
    struct stack_arena *next = arena_after(cursor->arena);
    if (next) {
        *cursor = (struct stack_cursor){.arena = next};
    }
    return next != NULL;
}

bool gort__stacks_unmap(struct stack_cursor *cursor, enum unmap_scope scope) {
    struct stack_arena *arena = cursor->arena;
    return (arena && gort__space_unmap(&arena->pool->space, arena, &cursor->index, scope)) ||
           go_to_next_arena(cursor);
}

static struct stack *next_stack(struct stack_cursor *cursor, bool only_protected) {
    struct stack *stack;
    do {
        struct stack_arena *arena = cursor->arena;
        stack = arena ? gort__arena_next(arena, &cursor->index, only_protected) : NULL;
    } while (!stack && go_to_next_arena(cursor));
    return stack;
}

struct stack *gort__stack_next(struct stack_cursor *cursor) {
    return next_stack(cursor, false);
}

struct stack *gort__stack_next_protected(struct stack_cursor *cursor) {
    return next_stack(cursor, true);
}

static bool holds_stacks(const void *start, size_t size) {
    return gort__stacks_overlap(start, size, false);
}

struct stack_usage gort__stacks_usage(void) {
    struct stack_usage usage = {0};
    int page_map = gort__os_page_map_open();
    FOR_EACH_POOL_IN_USE(pool) {
        gort__space_add_usage(&pool->space, page_map, &usage);
    }
    if (page_map >= 0) {
        gort__os_page_map_close(page_map);
    } else {
        gort__os_weigh_mappings(holds_stacks, &usage.resident);
    }
    return usage;
}

struct stack *gort__stack_at(const void *address) {
    struct stack *stack = NULL;
    for (struct stack_arena *arena = NULL; !stack && (arena = arena_after(arena));) {
        stack = gort__arena_at(arena, address);
    }
    return stack;
}

bool gort__stacks_overlap(const void *start, size_t size, bool with_gaps) {
    bool overlaps = false;
    for (struct stack_arena *arena = NULL; !overlaps && (arena = arena_after(arena));) {
        overlaps = gort__arena_overlaps(arena, start, size, with_gaps);
    }
    return overlaps;
}

void gort__stacks_omit_unused(void) {
    for (struct stack_arena *arena = NULL; (arena = arena_after(arena));) {
        gort__arena_omit_uncarved(arena);
    }
}
