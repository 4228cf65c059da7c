/* What belongs to a goroutine comes through a switch, even onto another thread. */
#include <ctype.h> /* first, so that it defines its macros */

#include "go.h"

#include <fenv.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static gort_waitgroup wg;
static atomic_int next_number;

static void hold_thread(void *ch) {
    gort_lock_thread();
    errno = EILSEQ;
    send_int(ch, 0);
    CHECK_EQ(gort_chan_recv(ch, NULL), -EPIPE);
    gort_unlock_thread();
    gort_chan_release(ch);
}

/* Has other goroutines claim threads until one of them has claimed the caller's. */
static void move_to_another_thread(void) {
    int64_t first = test_thread_id();
    while (test_thread_id() == first) {
        gort_chan *ch = int_chan(0);
        spawn(&wg, hold_thread, ch);
        recv_int(ch);
        CHECK_EQ(gort_chan_close(ch), 0);
    }
}

__attribute__((noinline)) static int after_moving(int value) {
    move_to_another_thread();
    return value;
}

TEST(errno_can_be_assigned_the_result_of_a_call_that_parks) {
    for (int i = 0; i < 20; i++) {
        errno = after_moving(1000 + i);
        CHECK_EQ(errno, 1000 + i);
    }
    gort_waitgroup_wait(&wg);
}

static void end_with_thread(void *unused) {
    (void)unused;
    gort_lock_thread();
}

/* Ends threads until the one that the caller began on is gone, with its thread-locals. */
__attribute__((noinline)) static void outlive_own_thread(void) {
    void *page = (void *)((uintptr_t)gort_errno_location() & -(uintptr_t)getpagesize());
    for (int i = 0; i < 200 && msync(page, 1, MS_ASYNC) == 0; i++) {
        spawn(&wg, end_with_thread, NULL);
        gort_sleep(GORT_MILLISECOND);
    }
}

static void classify_across_parks(void *text) {
    const unsigned char *c = text;
    int score = 0;
    do {
        score += !!isalpha(*c) + (toupper(*c) == 'A') + (tolower(*c) == 'b');
        outlive_own_thread();
    } while (*++c);
    CHECK_EQ(score, 8);
}

TEST_PLAIN(isalpha_works_after_the_thread_that_it_was_used_on_has_ended, "native", "procs=1") {
    spawn(&wg, classify_across_parks, "aB-1ab");
    gort_waitgroup_wait(&wg);
}

TEST(errno_follows_a_goroutine_to_another_thread) {
    for (int i = 0; i < 20; i++) {
        errno = 1000 + i;
        move_to_another_thread();
        CHECK_EQ(errno, 1000 + i);

        /* A cached address would now read the old thread's errno, which libc did not set. */
        CHECK_EQ(close(-1), -1);
        CHECK_EQ(errno, EBADF);
    }
    gort_waitgroup_wait(&wg);
}

static void park_somehow(int round, gort_chan *silent) {
    if (round % 3 == 0) {
        gort_yield();
    } else if (round % 3 == 1) {
        CHECK_EQ(gort_sleep(GORT_MICROSECOND), 0);
    } else {
        CHECK_EQ(gort_chan_recv_until(silent, NULL, gort_after(GORT_MICROSECOND)), -ETIMEDOUT);
    }
}

static void run_beside_others(gort_fn fn) {
    gort_chan *silent = int_chan(0);
    run_many(32, fn, silent);
    gort_chan_release(silent);
}

static void keep_errno(void *silent) {
    int mine = 1000 + next_number++;
    errno = mine;
    for (int i = 0; i < 200; i++) {
        park_somehow(i, silent);
        CHECK_EQ(errno, mine);
    }
}

TEST(each_goroutine_has_its_own_errno) {
    run_beside_others(keep_errno);
}

TEST_PLAIN(waiting_leaves_a_threads_errno_alone, "procs=2") {
    gort_chan *silent = int_chan(0);
    keep_errno(silent);
    gort_chan_release(silent);
}

static double one_third(void) {
    volatile double three = 3.0;
    volatile double result = 1.0 / three;
    return result;
}

static void keep_rounding_mode(void *silent) {
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    CHECK_EQ(fegetround(), FE_TONEAREST);
    int mine = modes[next_number++ % 4];
    CHECK_EQ(fesetround(mine), 0);
    double third = one_third();
    for (int i = 0; i < 100; i++) {
        park_somehow(i, silent);
        CHECK_EQ(fegetround(), mine);
        CHECK(one_third() == third);
    }
}

/* The second batch reuses the records and stacks of the first, which ended in other modes. */
TEST(each_goroutine_has_its_own_rounding_mode) {
    run_beside_others(keep_rounding_mode);
    run_beside_others(keep_rounding_mode);
    CHECK_EQ(fegetround(), FE_TONEAREST);
}

static int raise_some_flags(int choice) {
    volatile double divisors[] = {choice & 1 ? 0 : 1, choice & 2 ? 0 : 1};
    divisors[0] = 1 / divisors[0];
    divisors[1] = 0 / divisors[1];
    return (choice & 1 ? FE_DIVBYZERO : 0) | (choice & 2 ? FE_INVALID : 0);
}

static void keep_exception_flags(void *silent) {
    CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), 0);
    int number = next_number++;
    for (int i = 0; i < 30; i++) {
        CHECK_EQ(feclearexcept(FE_ALL_EXCEPT), 0);
        int mine = raise_some_flags(number + i / 3);
        park_somehow(i, silent);
        CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), mine);
    }
}

static void end_with_flags_raised(void *unused) {
    (void)unused;
    CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), 0);
    raise_some_flags(next_number++);
}

TEST(each_goroutine_has_its_own_exception_flags) {
    run_beside_others(keep_exception_flags);
    run_many(100, end_with_flags_raised, NULL);
}

static void divide_by_zero(void *unused) {
    (void)unused;
    volatile long double zero = 0;
    zero = 1 / zero;
}

TEST(anothers_exception_does_not_trap, "procs=1", "native") {
#ifdef __x86_64__
    fenv_t modes;
    CHECK_EQ(fegetenv(&modes), 0);
    modes.__control_word &= (unsigned short)~FE_DIVBYZERO; /* musl has no feenableexcept */
    CHECK_EQ(fesetenv(&modes), 0);
#else
    test_skip("there is no x87");
#endif
    run_many(1, divide_by_zero, NULL);
    volatile long double one = 1;
    CHECK(one + one == 2);
}

/* Keeps more values alive across each call than there are callee-saved registers. */
__attribute__((noinline)) static uint64_t churn(uint64_t seed, void (*interrupt)(void)) {
    uint64_t whole[12];
    double real[8];
    for (size_t i = 0; i < COUNT_OF(whole); i++) {
        whole[i] = seed + i;
        real[i % 8] = (double)whole[i];
    }
    for (int round = 0; round < 100; round++) {
        interrupt();
#pragma GCC unroll 12
        for (size_t i = 0; i < COUNT_OF(whole); i++) {
            real[i % 8] += (double)(whole[i] & 0xff);
            whole[i] = whole[i] * 31 + whole[(i + 1) % 12] + (uint64_t)real[i % 8];
        }
    }
    return whole[0];
}

static void no_interruption(void) {}

static void keep_registers(void *arg) {
    (void)arg;
    CHECK_EQ((uintptr_t)__builtin_frame_address(0) % 16, 0);
    CHECK_EQ(churn(gort_id(), gort_yield), churn(gort_id(), no_interruption));
}

TEST(registers_survive_a_switch) {
    run_beside_others(keep_registers);
}
