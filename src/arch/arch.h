/* arch.h: what a processor port owes the runtime.
 *
 * A suspended stack is described by one pointer. It points at a struct switch_frame, which
 * gort__arch_switch() pushed there, and everything live lies at that address or above. */
#ifndef GORT_ARCH_H
#define GORT_ARCH_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__)
#include "arch/x86_64.h"
#elif defined(__linux__) && defined(__aarch64__) && defined(__LP64__)
#include "arch/aarch64.h"
#else
#error "gort supports only 64-bit Linux on x86-64 and aarch64"
#endif

/* Suspends this stack and resumes the one at `to`. The store to *from is a release, and comes after
 * the last use of the old stack, so another thread may resume it the moment it sees the pointer. */
void gort__arch_switch(_Atomic(void *) *from, void *to);

/* Where a new stack begins: calls the function that gort__arch_prepare() was given. Unwinders take
 * it for the outermost frame. */
void gort__arch_begin(void);

/* Whether a return address is that of its call, which is its second instruction. */
static inline bool gort__arch_is_beginning(uintptr_t address) {
    return address - (uintptr_t)gort__arch_begin <= 8;
}

/* Calls fn(frame, arg), with the caller's registers in *frame as if it had been suspended. */
void gort__arch_capture(void (*fn)(struct switch_frame *frame, void *arg), void *arg);

/* Calls fn(arg) on the stack that ends at `top`. Unwinders find their way back across it. */
void gort__arch_call_on(void *top, void (*fn)(void *arg), void *arg);

/* Makes the stack that ends at `top`, a multiple of 16, call fn(arg) when it is resumed. */
static inline void *gort__arch_prepare(void *top, void (*fn)(void *arg), void *arg) {
    struct switch_frame *frame = (struct switch_frame *)((char *)top - 16) - 1;
    gort__arch_aim(frame, (uintptr_t)gort__arch_begin, (uintptr_t)fn, (uintptr_t)arg);
    return frame;
}

#endif
