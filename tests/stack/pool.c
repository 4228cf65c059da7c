/* The pools of stacks by themselves: their accounts, and what threads share in using them. */
#include "stacks.h"

/* The runtime has these too. */
#undef COUNT_OF
#undef NOINLINE
#include "stack/guard.h"
#include "stack/space.h"

static struct stack_pool *pool;
static struct space *space;

static void start_pool(void) {
    gort__stacks_start(256 * KIB, true);
    pool = gort__stack_pool(0);
    space = (struct space *)pool;
}

static struct stack *take_one(void) {
    struct stack *stack = NULL;
    CHECK_EQ(gort__stack_reserve(pool, 1), 1);
    CHECK_EQ(gort__stack_take(pool, &stack, 1).count, 1);
    return stack;
}

enum { THREADS = 64, EACH = 8 };
static pthread_barrier_t barrier;

static void *reuse_own_stacks(void *unused) {
    struct stack *own[EACH];
    for (int i = 0; i < EACH; i++) {
        own[i] = take_one();
    }
    pthread_barrier_wait(&barrier);
    gort__stack_give(own, EACH);
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < 100; round++) {
        for (int i = EACH - 1; i >= 0; i--) {
            CHECK(take_one() == own[i]);
        }
        gort__stack_give(own, EACH);
    }
    return unused;
}

/* One that wanted the lock of the space would wait for ever. */
TEST_PLAIN(sixty_four_threads_in_a_steady_state_share_no_lock_and_no_stack) {
    start_pool();
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, THREADS + 1), 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = thread_start(reuse_own_stacks, NULL);
    }
    pthread_barrier_wait(&barrier);
    gort__lock(&space->lock, RANK_STACK);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    gort__unlock(&space->lock, RANK_STACK);
}

TEST_PLAIN(a_growing_crowd_writes_the_shared_account_once_in_about_128_spawns) {
    enum { SPAWNS = 128000 };
    start_pool();
    int writes = 0;
    for (int i = 0; i < SPAWNS; i++) {
        size_t before = space->mapped - space->room;
        CHECK_EQ(gort__stack_reserve(pool, 1), 1);
        writes += space->mapped - space->room != before;
    }
    CHECK_GT(writes, SPAWNS / 140);
    CHECK_LT(writes, SPAWNS / 120);
}

TEST_PLAIN(stacks_come_in_batches_even_when_all_are_reserved) {
    struct stack *stacks[32];
    start_pool();
    do {
        CHECK_GT(gort__stack_reserve(pool, 4096), 0);
    } while (space->mapped < 4096 || space->room > 0);
    size_t taken = 0;
    for (int i = 0; i < 64; i++) {
        taken += gort__stack_take(pool, stacks, 32).count;
    }
    CHECK_GT(taken, 64 * 16);
}

static void *give_back(void *stack) {
    gort__stack_give(&(struct stack *){stack}, 1);
    return NULL;
}

TEST_PLAIN(another_threads_free_stack_comes_before_a_new_one) {
    start_pool();
    struct stack *stack = take_one();
    thread_join(thread_start(give_back, stack));
    CHECK(take_one() == stack);
}

static void sweep(void) {
    while (gort__stacks_trim()) {
    }
    gort__stacks_age();
    for (enum unmap_scope scope = UNMAP_BLOCKS; scope <= UNMAP_GAPS; scope++) {
        for (struct stack_cursor cursor = {0}; gort__stacks_unmap(&cursor, scope);) {
        }
    }
}

static uint64_t *words_of(const struct stack *stack) {
    return (uint64_t *)stack->top - 4;
}

static void check_and_give(struct stack *stack) {
    check_words(words_of(stack), 4, (uintptr_t)stack);
    CHECK(gort__stack_at(words_of(stack)) == stack);
    give_back(stack);
}

TEST_PLAIN(no_sweep_takes_a_stack_or_a_reservation_and_in_the_end_nothing_is_mapped) {
    enum { MOST = 6000 };
    static struct stack *held[MOST];
    struct test_random random = test_random_stream(0);
    size_t count = 0;
    size_t reserved = 0;
    start_pool();
    for (int round = 0; round < 60; round++) {
        for (int n = test_random_below(&random, 1000); n > 0 && count + reserved < MOST; n--) {
            reserved += gort__stack_reserve(pool, 1);
        }
        for (int n = test_random_below(&random, 3); n > 0; n--) {
            sweep();
        }
        CHECK_GE(space->mapped, count + reserved);
        for (int n = test_random_below(&random, 1200); n > 0 && reserved > 0; n--, reserved--) {
            gort__stack_take(pool, &held[count], 1);
            fill_words(words_of(held[count]), 4, (uintptr_t)held[count]);
            count++;
        }
        for (int n = test_random_below(&random, 800); n > 0 && count > 0; n--) {
            int chosen = test_random_below(&random, (int)count);
            check_and_give(held[chosen]);
            held[chosen] = held[--count];
        }
    }
    gort__stack_unreserve(pool, reserved);
    while (count > 0) {
        check_and_give(held[--count]);
    }
    for (int i = 0; i < 3; i++) {
        sweep();
    }
    CHECK_EQ(space->mapped, 0);
    CHECK(gort__stack_next(&(struct stack_cursor){0}) == NULL);
}

/* Every other stack stays in use, so each that is unmapped costs a mapping. */
TEST_PLAIN(gaps_take_an_eighth_of_the_mappings_at_most, "native") {
    need_guard_markers();
    start_pool();
    size_t gaps = gort__mapping_limit() / 8;
    if (gaps > 20000) {
        test_skip("vm.max_map_count is too high to reach");
    }
    struct stack *odd = NULL;
    for (size_t i = 0; i < gaps + 2000; i++) {
        take_one();
        struct stack *stack = take_one();
        stack->next = odd;
        odd = stack;
    }
    for (struct stack *next; odd; odd = next) {
        next = odd->next;
        give_back(odd);
    }
    sweep();
    sweep();
    CHECK_GT(test_mapping_count(), gaps - 200);
    CHECK_LT(test_mapping_count(), gaps + 200);
}
