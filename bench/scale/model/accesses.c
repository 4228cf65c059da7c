/* accesses.c: the calls by which modelled code reports its accesses to memory. Most are those that
 * gcc makes under -fsanitize=thread. Only one fibre runs, so plain operations are atomic. */
#include <string.h>

#include "lines.h"

#define PLAIN(name, kind)         \
    void __tsan_##name(void *p) { \
        touch(p, kind, FRAME);    \
    }
#define PLAIN_OF(size)                \
    PLAIN(read##size, READ)           \
    PLAIN(write##size, WRITE)         \
    PLAIN(unaligned_read##size, READ) \
    PLAIN(unaligned_write##size, WRITE)

PLAIN_OF(1)
PLAIN_OF(2)
PLAIN_OF(4)
PLAIN_OF(8)
PLAIN_OF(16)

#define UPDATE(bits, name, result)                                                     \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *p, uint##bits##_t v) { \
        touch_locked(p, FRAME);                                                        \
        uint##bits##_t old = *p;                                                       \
        *p = (uint##bits##_t)(result);                                                 \
        return old;                                                                    \
    }
#define SWAP_IF(bits, name)                                                        \
    bool __tsan_atomic##bits##_##name(uint##bits##_t *p, uint##bits##_t *expected, \
                                      uint##bits##_t v) {                          \
        touch_locked(p, FRAME);                                                    \
        if (*p != *expected) {                                                     \
            *expected = *p;                                                        \
            return false;                                                          \
        }                                                                          \
        *p = v;                                                                    \
        return true;                                                               \
    }
#define ATOMICS_OF(bits)                                                               \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *p) {                     \
        touch(p, READ, FRAME);                                                         \
        return *p;                                                                     \
    }                                                                                  \
    void __tsan_atomic##bits##_store(uint##bits##_t *p, uint##bits##_t v, int order) { \
        order == __ATOMIC_SEQ_CST ? touch_locked(p, FRAME) : touch(p, WRITE, FRAME);   \
        *p = v;                                                                        \
    }                                                                                  \
    UPDATE(bits, exchange, v)                                                          \
    UPDATE(bits, fetch_add, old + v)                                                   \
    UPDATE(bits, fetch_sub, old - v)                                                   \
    UPDATE(bits, fetch_and, (old & v))                                                 \
    UPDATE(bits, fetch_or, old | v)                                                    \
    UPDATE(bits, fetch_xor, old ^ v)                                                   \
    SWAP_IF(bits, compare_exchange_strong)                                             \
    SWAP_IF(bits, compare_exchange_weak)

ATOMICS_OF(8)
ATOMICS_OF(16)
ATOMICS_OF(32)
ATOMICS_OF(64)

void __tsan_init(void) {}

void __tsan_read_range(void *p, size_t size) {
    touch_range(p, size, READ, FRAME);
}

void __tsan_write_range(void *p, size_t size) {
    touch_range(p, size, WRITE, FRAME);
}

void __tsan_atomic_signal_fence(void) {}

void __tsan_atomic_thread_fence(int order) {
    if (order == __ATOMIC_SEQ_CST) {
        drain_stores(FRAME);
        self->last_atomic = 0;
        advance(cost.atomic);
    }
}

/* The compiler does not report saved registers, by which a stack follows its goroutine. */
void __tsan_func_entry(void) {
    touch(*(void **)FRAME, WRITE, FRAME);
}

void __tsan_func_exit(void) {
    touch(*(void **)FRAME, READ, FRAME);
}

void machine_prefetch(const void *address) {
    if (!has(line_of((uintptr_t)address), false)) {
        touch_slowly((uintptr_t)address, PREFETCH, FRAME);
    }
}

/* Spinning is put down to the word of the thread's last locked instruction. A pause is two steps,
 * so one in four is recorded. */
void machine_pause(void) {
    total.spin += cost.pause;
    if (++steps % 8 == 0) {
        record(SPIN, self->last_atomic, FRAME, 4 * cost.pause);
    }
    advance(cost.pause);
}

void *hook_memset(void *to, int byte, size_t size) {
    touch_range(to, size, WRITE, FRAME);
    return memset(to, byte, size);
}

void *hook_memmove(void *to, const void *from, size_t size) {
    touch_range(from, size, READ, FRAME);
    touch_range(to, size, WRITE, FRAME);
    return memmove(to, from, size);
}

void *hook_memcpy(void *to, const void *from, size_t size) __attribute__((alias("hook_memmove")));
