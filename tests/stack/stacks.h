/* stacks.h: what the tests of stacks share. */
#ifndef TEST_STACKS_H
#define TEST_STACKS_H

#include "go.h"

#include <alloca.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define NOINLINE __attribute__((noinline))

/* Sweeps are 100 slices apart, so a case that waits for them has "GORT_DEBUG=slice=200us". */

/* Makes the compiler keep this memory, and forget what is in it. */
static inline void escape(const volatile void *memory) {
    __asm__ volatile("" ::"r"(memory) : "memory");
}

/* Writes to this many bytes below the caller's frame. */
__attribute__((unused)) static NOINLINE void touch_stack(size_t size) {
    escape(memset(alloca(size), 1, size));
}

static inline void fill_words(uint64_t *words, size_t count, uint64_t key) {
    for (size_t i = 0; i < count; i++) {
        words[i] = key * 1000 + i;
    }
    escape(words);
}

static inline void check_words(const uint64_t *words, size_t count, uint64_t key) {
    escape(words);
    for (size_t i = 0; i < count; i++) {
        CHECK_EQ(words[i], key * 1000 + i);
    }
}

static inline bool is_resident(const void *address) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char in_memory = 0;
    bool is_mapped = mincore((void *)((uintptr_t)address / page * page), page, &in_memory) == 0;
    return is_mapped && (in_memory & 1);
}

static inline void need_guard_markers(void) {
    enum { GUARD_INSTALL = 102 };
    if (syscall(SYS_madvise, NULL, 0, GUARD_INSTALL) != 0) {
        test_skip("guard markers need Linux 6.13");
    }
}

#endif
