/* A goroutine may run on a coroutine's stack that is one of its own local arrays. The frames of
 * whoever switched there then lie below the stack pointer, and must not be discarded. */
#include "stacks.h"

#include <ucontext.h>

#include "arch/arch.h"

static const gort_attr private = {.flags = GORT_PRIVATE_STACK};
static atomic_bool has_arrived, is_swept;
static gort_waitgroup gate, ended;

/* ---- What the coroutine does ---- */

static void park(void) {
    gort_waitgroup_wait(&gate);
}

static void keep_running(void) {
    while (!is_swept) {
        gort_yield();
    }
}

static void (*pass_time)(void);

static void coroutine(void *unused) {
    (void)unused;
    for (int i = 0; i < 3; i++) { /* so that gort has met these frames before */
        gort_yield();
    }
    has_arrived = true;
    pass_time();
}

/* ---- Ways of getting there, which differ in what an unwinder finds at the stack's top ---- */

enum { STACK_SIZE = 64 << 10 };

static void (*run_on)(char *stack);

static void by_a_call_that_leads_back(char *stack) {
    gort__arch_call_on(stack + STACK_SIZE, coroutine, NULL);
}

#ifdef __GLIBC__
static ucontext_t outer, inner;
static const uintptr_t *return_address; /* in place of libc's */

static void begin_context(void) {
    coroutine(NULL);
    CHECK_EQ(setcontext(&outer), 0);
}

static void by_makecontext(char *stack) {
    CHECK_EQ(getcontext(&inner), 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(&inner, begin_context, 0);
    if (return_address) {
#ifdef __x86_64__
        *(uintptr_t *)inner.uc_mcontext.gregs[REG_RSP] = *return_address;
        inner.uc_mcontext.gregs[REG_RBP] = 0;
#else
        inner.uc_mcontext.regs[30] = *return_address;
#endif
    }
    CHECK_EQ(swapcontext(&outer, &inner), 0);
}
#endif

/* ---- The trial ---- */

static NOINLINE void switch_from_below(char *stack) {
    uint64_t words[2048];
    fill_words(words, COUNT_OF(words), 1);
    run_on(stack);
    check_words(words, COUNT_OF(words), 1);
}

/* Even a stack that is in use loses what lies more than 256 KiB down. */
static NOINLINE void switch_from_far_below(char *stack) {
    escape(alloca(300 * KIB));
    switch_from_below(stack);
    escape(stack);
}

static void own_the_stack(void *unused) {
    (void)unused;
    _Alignas(16) char stack[STACK_SIZE];
    (pass_time == park ? switch_from_below : switch_from_far_below)(stack);
    escape(stack);
    gort_waitgroup_done(&ended);
}

/* Twice, so that a whole round of the sweep lies in between. */
static void witness_sweeps(void *unused) {
    (void)unused;
    for (int round = 0; round < 2; round++) {
        touch_stack(MIB);
        while (is_resident((char *)__builtin_frame_address(0) - MIB / 2)) {
            gort_sleep(pass_time == park ? 50 * GORT_MILLISECOND : GORT_MILLISECOND);
        }
    }
}

static void check_frames_survive(const gort_attr *attr, void (*way)(char *), void (*time)(void)) {
    run_on = way;
    pass_time = time;
    has_arrived = is_swept = false;
    gort_waitgroup_add(&gate, 1);
    gort_waitgroup_add(&ended, 1);
    CHECK_EQ(gort_go_with(attr, own_the_stack, NULL), 0);
    WAIT_UNTIL(has_arrived);
    run_many(1, witness_sweeps, NULL);
    is_swept = true;
    gort_waitgroup_done(&gate);
    gort_waitgroup_wait(&ended);
}

TEST(frames_below_one_that_parks_are_not_discarded, "GORT_DEBUG=slice=100us") {
    check_frames_survive(NULL, by_a_call_that_leads_back, park);
}

TEST(nor_those_below_one_that_keeps_running, "GORT_DEBUG=slice=100us") {
    check_frames_survive(NULL, by_a_call_that_leads_back, keep_running);
}

TEST(nor_are_they_left_out_of_a_packed_stack, "GORT_DEBUG=slice=100us") {
    check_frames_survive(&private, by_a_call_that_leads_back, park);
}

static void with_the_thread_locked(char *stack) {
    gort_lock_thread();
    by_a_call_that_leads_back(stack);
    gort_unlock_thread();
}

TEST(locking_the_thread_makes_no_difference, "GORT_DEBUG=slice=100us") {
    check_frames_survive(NULL, with_the_thread_locked, park);
}

static void check_context(const uintptr_t *address) {
#ifdef __GLIBC__
    return_address = address;
    check_frames_survive(NULL, by_makecontext, park);
#else
    (void)address;
    test_skip("this C library has no makecontext");
#endif
}

TEST(nor_does_makecontext_even_if_migration_is_allowed, "GORT_DEBUG=slice=100us") {
    check_context(NULL);
    CHECK_EQ(gort_allow_migration((const void *)getpid), 0);
    check_context(NULL);
}

/* An empty slot in the table of addresses that are known to be safe must match neither. */
TEST(a_return_address_of_zero_or_all_ones_is_not_trusted, "GORT_DEBUG=slice=100us") {
    check_context(NULL); /* which teaches it the coroutine's own frames */
    check_context(&(uintptr_t){0});
    check_context(&(uintptr_t){UINTPTR_MAX});
}

/* The unwind tables say of the program's entry point that it has no caller. */
TEST(nor_is_an_outermost_frame_that_is_not_the_goroutines, "GORT_DEBUG=slice=100us") {
    extern const char entry_point[] __asm__("_start");
    check_context(&(uintptr_t){(uintptr_t)entry_point + 16});
}
