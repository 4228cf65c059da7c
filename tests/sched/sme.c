/* A goroutine that has data in SME's ZA array may call a function that parks. The test makes its
 * calls as a compiler would: it offers a lazy save, and afterwards loads what was saved. */
#include "go.h"

#include <string.h>
#include <sys/auxv.h>

enum { SLICES = 3, MOST_SLICE_SIZE = 256 };

struct lazy_save {
    _Alignas(16) void *buffer;
    uint16_t slice_count, reserved[3];
};

static void offer_save(const struct lazy_save *save) {
    __asm__ volatile("msr S3_3_C13_C0_5, %0" ::"r"(save) : "memory");
}

static bool was_saved(void) {
    uintptr_t offer;
    __asm__ volatile("mrs %0, S3_3_C13_C0_5" : "=r"(offer)::"memory");
    return offer == 0;
}

static size_t slice_size(void) {
    register size_t size __asm__("x0");
    __asm__ volatile(".inst 0x04bf5820" : "=r"(size)); /* rdsvl x0, #1 */
    return size;
}

static void copy_slices(unsigned char *bytes, bool into_za) {
    size_t size = slice_size();
    for (size_t i = 0; i < SLICES; i++) {
        register unsigned char *address __asm__("x0") = bytes + i * size;
        register size_t slice __asm__("x12") = i;
        if (into_za) { /* smstart za; ldr za[w12, 0], [x0] */
            __asm__ volatile(".inst 0xd503457f, 0xe1000000" ::"r"(address), "r"(slice) : "memory");
        } else { /* str za[w12, 0], [x0] */
            __asm__ volatile(".inst 0xe1200000" ::"r"(address), "r"(slice) : "memory");
        }
    }
}

static void park_with_data_in_za(void *unused) {
    (void)unused;
    _Alignas(16) unsigned char own[SLICES * MOST_SLICE_SIZE], buffer[sizeof own];
    for (size_t i = 0; i < sizeof own; i++) {
        own[i] = (unsigned char)(gort_id() + i / 7);
    }
    CHECK(was_saved());
    copy_slices(own, true);
    for (int round = 0; round < 20; round++) {
        struct lazy_save save = {.buffer = memset(buffer, 0, sizeof buffer), .slice_count = SLICES};
        offer_save(&save);
        round % 2 ? gort_yield() : (void)gort_sleep(GORT_MICROSECOND);
        if (was_saved()) {
            copy_slices(buffer, true);
        }
        offer_save(NULL);
        copy_slices(memset(buffer, 0, sizeof buffer), false);
        CHECK(memcmp(buffer, own, SLICES * slice_size()) == 0);
    }
    __asm__ volatile(".inst 0xd503447f" ::: "memory"); /* smstop za */
}

TEST(za_survives_a_park) {
    if (!(getauxval(AT_HWCAP2) & 1 << 23)) {
        test_skip("the processor has no SME");
    }
    run_many(8, park_with_data_in_za, NULL);
}
