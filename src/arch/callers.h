/* callers.h: going back to a frame that the compiler's unwinder has found, to make a call from it.
 */
#ifndef GORT_ARCH_CALLERS_H
#define GORT_ARCH_CALLERS_H

#include <unwind.h>

#include "arch/arch.h"

/* Calls fn(arg), which must not return, as if the call at which `frame` stopped had been of that.
 * `sp` is the stack pointer that the frame has after its call. Everything below it is given up. */
__attribute__((noreturn)) void gort__arch_call_as(const struct switch_frame *frame, uintptr_t sp,
                                                  void (*fn)(void *arg), void *arg);

/* The port's part:
 *   frame_of_caller    the registers that a call preserves, without the modes;
 *   GORT_ARCH_READ_SP  the stack pointer of the function that it is in. */

#ifdef __x86_64__

static inline struct switch_frame gort__arch_frame_of_caller(struct _Unwind_Context *caller) {
    return (struct switch_frame){.rbx = _Unwind_GetGR(caller, 3),
                                 .rbp = _Unwind_GetGR(caller, 6),
                                 .r12 = _Unwind_GetGR(caller, 12),
                                 .r13 = _Unwind_GetGR(caller, 13),
                                 .r14 = _Unwind_GetGR(caller, 14),
                                 .r15 = _Unwind_GetGR(caller, 15),
                                 .pc = _Unwind_GetIP(caller)};
}

#define GORT_ARCH_READ_SP(result) __asm__ volatile("movq %%rsp, %0" : "=r"(result)::"memory")

#else

static inline struct switch_frame gort__arch_frame_of_caller(struct _Unwind_Context *caller) {
    struct switch_frame frame = {.fp = _Unwind_GetGR(caller, 29), .pc = _Unwind_GetIP(caller)};
    for (int i = 0; i < 10; i++) {
        frame.x19_to_x28[i] = _Unwind_GetGR(caller, 19 + i);
    }
    for (int i = 0; i < 8; i++) {
        frame.d8_to_d15[i] = _Unwind_GetGR(caller, 72 + i);
    }
    return frame;
}

#define GORT_ARCH_READ_SP(result) __asm__ volatile("mov %0, sp" : "=r"(result)::"memory")

#endif
#endif
