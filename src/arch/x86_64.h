/* x86_64.h: the x86-64 port. Include arch.h instead. */
#ifndef GORT_ARCH_X86_64_H
#define GORT_ARCH_X86_64_H

#include <stdint.h>
#include <ucontext.h>

enum { ARCH_RED_ZONE = 128 }; /* bytes below the stack pointer that interrupted code may be using */
enum { DEFAULT_MXCSR = 0x1f80, DEFAULT_X87_CONTROL = 0x37f };

/* The order is that of the pushes in switch_x86_64.S. */
struct switch_frame {
    uint32_t mxcsr;
    uint16_t x87_control, unused;
    uintptr_t r15, r14, r13, r12, rbx, rbp, pc;
};

static inline void gort__arch_aim(struct switch_frame *frame, uintptr_t pc, uintptr_t fn,
                                  uintptr_t arg) {
    *frame =
        (struct switch_frame){DEFAULT_MXCSR, DEFAULT_X87_CONTROL, .r12 = arg, .rbx = fn, .pc = pc};
}

/* Restores the floating-point modes and flags that a new goroutine starts with. */
void gort__arch_reset_modes(void);

static inline void gort__arch_pause(void) {
    __builtin_ia32_pause();
}

static inline uintptr_t gort__arch_context_pc(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

static inline uintptr_t gort__arch_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

/* Reads an initial-exec thread-local pointer afresh. The compiler believes that a function stays on
 * one thread, and after inlining could reuse an address from before a switch. */
#define GORT_ARCH_READ_TLS(result, name)                                      \
    __asm__ volatile("movq " #name "@gottpoff(%%rip), %0; movq %%fs:(%0), %0" \
                     : "=r"(result)::"memory")

#endif
