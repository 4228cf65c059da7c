/* compiler.h: short names for what the runtime asks of the compiler. */
#ifndef GORT_BASE_COMPILER_H
#define GORT_BASE_COMPILER_H

#include <stdatomic.h>
#include <stddef.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Parking paths are inlined to keep them shallow: each return after a switch may mispredict. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define NORETURN __attribute__((noreturn))
/* On an extern variable: it is in this library, so reach it without the GOT. */
#define INTERNAL __attribute__((visibility("hidden")))
/* On a definition: gort-sim has its own (modules/sim/prelude.h), so it is never bypassed inline. */
#ifndef SIM_REPLACES
#define SIM_REPLACES
#endif
/* Initial-exec thread-locals are reached without a call, and so from signal handlers. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* Keeps what follows off the cache lines of what precedes. */
#define OWN_CACHE_LINE _Alignas(64)

#define CONTAINER_OF(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* qemu on x86 lets an aarch64 store-release be overtaken by a later load-acquire, which no real
 * processor does, but it keeps an exchange in order. On x86 this is the usual instruction. */
#undef atomic_store
#define atomic_store(object, value) ((void)atomic_exchange(object, value))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)
/* For a counter with one writer at a time, which needs no locked instruction. */
#define add_owned(object, delta) store_release(object, load_relaxed(object) + (delta))

#endif
