/* gort's unwinder, against the compiler's. */
#include "test.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unwind.h>

#include "debug/unwind/backtrace.h"
#include "frames/walk.h"
#include "os/images.h"

enum { DEPTH = 64, SAMPLES = 100 };

struct trace {
    uint32_t count;
    uintptr_t pcs[DEPTH];
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *arg) {
    struct trace *trace = arg;
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    if (pc != 0) {
        trace->pcs[trace->count++] = interrupted ? pc : pc - 1;
    }
    return trace->count < DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Ours begins further out, so the outer ends are compared. */
static uint32_t compare_from(struct registers registers) {
    struct trace ours;
    struct trace theirs = {0};
    ours.count = gort__walk(&registers, 0, ours.pcs, DEPTH);
    _Unwind_Backtrace(add_frame, &theirs);
    CHECK_LE(ours.count, theirs.count);
    for (uint32_t i = 1; i <= ours.count; i++) {
        CHECK_EQ(ours.pcs[ours.count - i], theirs.pcs[theirs.count - i]);
    }
    return ours.count;
}

static void compare_here(struct switch_frame *frame, void *count) {
    *(uint32_t *)count = compare_from(gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1)));
}

/* Its frames are realigned and of no fixed size. */
static __attribute__((noinline)) uint32_t recurse(int depth) {
    _Alignas(64) volatile uint8_t aligned[64];
    volatile uint8_t sized[depth + 1];
    uint32_t count = 0;
    aligned[0] = sized[0] = 0;
    if (depth > 0) {
        count = recurse(depth - 1);
    } else {
        gort__arch_capture(compare_here, &count);
    }
    return count + aligned[0] + sized[0];
}

TEST_PLAIN(agrees_at_a_call) {
    gort__os_images_start();
    CHECK_GT(recurse(10), 12);
}

/* ---- Copies of a stack. On aarch64 this file's return addresses are signed. ---- */

static const char *copied_top;

__attribute__((no_sanitize("address"))) static void check_copy(struct switch_frame *frame,
                                                               void *unused) {
    (void)unused;
    static uintptr_t words[1024];
    size_t size = (size_t)(copied_top - (const char *)frame);
    CHECK_LE(size, sizeof words);
    for (size_t i = 0; i < size / sizeof *words; i++) {
        words[i] = ((const volatile uintptr_t *)frame)[i];
    }
    struct registers registers = gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1));
    struct backtrace original;
    gort__backtrace_take(&original, &registers);
    CHECK_GT(original.count, 6);

    /* As a packed stack is seen, and then one whose thread is asleep. */
    struct backtrace traces[2];
    gort__backtrace_take_copy(&traces[0], words, size, (uintptr_t)frame);
    struct stack_copy above = {words + sizeof *frame / sizeof *words, size - sizeof *frame,
                               registers.general[ARCH_SP], registers.pc};
    gort__backtrace_take_blind(&traces[1], &above, (const uintptr_t[2]){0});
    for (int i = 0; i < 2; i++) {
        CHECK_GT(traces[i].count, 6);
        CHECK_EQ(memcmp(traces[i].pcs, original.pcs, 6 * sizeof *original.pcs), 0);
    }
}

static __attribute__((noinline)) void nest(int depth) {
    if (depth > 0) {
        nest(depth - 1);
    } else {
        gort__arch_capture(check_copy, NULL);
    }
    __asm__ volatile("");
}

TEST_PLAIN(a_copy_unwinds_as_its_original_does) {
    gort__os_images_start();
    copied_top = __builtin_frame_address(0);
    nest(6);
    __asm__ volatile("");
}

#ifdef __GLIBC__ /* musl has no unwind tables */

static volatile sig_atomic_t sample_count;

static void on_tick(int signo, siginfo_t *info, void *context) {
    (void)signo;
    (void)info;
    compare_from(gort__arch_registers_of_context(context));
    recurse(0);
    sample_count++;
}

static int by_text(const void *a, const void *b) {
    char left[32];
    char right[32];
    snprintf(left, sizeof left, "%g", *(const double *)a);
    snprintf(right, sizeof right, "%g", *(const double *)b);
    return strcmp(left, right);
}

#endif

TEST_PLAIN(agrees_at_any_instruction_of_libc, "native") {
#ifdef __GLIBC__
    gort__os_images_start();
    recurse(0); /* the compiler's sets itself up at first use */
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    struct test_random random = test_random_stream(0);
    while (sample_count < SAMPLES) {
        double numbers[200];
        for (int i = 0; i < 200; i++) {
            numbers[i] = test_random_below(&random, 1000000) / 7.0;
        }
        qsort(numbers, 200, sizeof *numbers, by_text);
    }
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
#else
    test_skip("this C library has no unwind tables");
#endif
}

TEST_PLAIN(survives_any_registers, "native") {
    enum { SIZE = 16 << 10, WORDS = SIZE / sizeof(uintptr_t) };
    gort__os_images_start();
    uintptr_t *stack =
        mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    CHECK_EQ(mprotect(stack + WORDS, SIZE, PROT_NONE), 0);
    struct test_random random = test_random_stream(0);
    const uintptr_t bases[] = {(uintptr_t)qsort, (uintptr_t)recurse, (uintptr_t)stack, 0};
    uint32_t deepest = 0;
    for (int round = 0; round < 20000; round++) {
        struct registers registers;
        for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++) {
            registers.general[i] = stack[test_random_below(&random, WORDS)] =
                bases[test_random_below(&random, 4)] + 8 * (size_t)test_random_below(&random, 4096);
        }
        registers.general[ARCH_SP] = (uintptr_t)&stack[test_random_below(&random, WORDS)];
        registers.pc = bases[round % 2] + (size_t)test_random_below(&random, SIZE);
        uintptr_t pcs[DEPTH];
        uint32_t count = gort__walk(&registers, 0, pcs, DEPTH);
        deepest = count > deepest ? count : deepest;
    }
    CHECK_GT(deepest, 2);
}

/* AddressSanitizer would object to a read of it that it could see. */
TEST_PLAIN(one_that_strays_into_freed_memory_ends_there) {
    void *volatile memory = malloc(64);
    struct registers registers = {.pc = (uintptr_t)memory};
    free(memory);
    uintptr_t pcs[4];
    CHECK_EQ(gort__walk(&registers, 0, pcs, 4), 1);
}
