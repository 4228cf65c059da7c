/* aarch64.h: the aarch64 port. Include arch.h instead. */
#ifndef GORT_ARCH_AARCH64_H
#define GORT_ARCH_AARCH64_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum { ARCH_RED_ZONE = 0 }; /* bytes below the stack pointer that interrupted code may be using */

/* The order is that of the stores in switch_aarch64.S. */
struct switch_frame {
    uintptr_t x19_to_x28[10], fp, pc; /* the last may be signed */
    uint64_t d8_to_d15[8];
    uint64_t fpcr, fpsr;
};

/* Whether the switch must look for a lazy save of SME's. Set as the library is loaded. */
extern __attribute__((visibility("hidden"))) bool gort__arch_has_sme;

/* Signs a return address as gort__arch_switch() would have, if called with that stack pointer. */
uintptr_t gort__arch_signed(uintptr_t address, const void *sp);

static inline void gort__arch_aim(struct switch_frame *frame, uintptr_t pc, uintptr_t fn,
                                  uintptr_t arg) {
    *frame = (struct switch_frame){.x19_to_x28 = {fn, arg}, .pc = gort__arch_signed(pc, frame + 1)};
}

/* Restores the floating-point modes and flags that a new goroutine starts with. */
void gort__arch_reset_modes(void);

/* `yield` takes no time on most cores; `isb` takes about as long as x86's `pause`. */
static inline void gort__arch_pause(void) {
    __asm__ volatile("isb");
}

static inline uintptr_t gort__arch_context_pc(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.pc;
}

static inline uintptr_t gort__arch_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.sp;
}

/* Reads an initial-exec thread-local pointer afresh. The compiler believes that a function stays on
 * one thread, and after inlining could reuse an address from before a switch. */
#define GORT_ARCH_READ_TLS(result, name)                           \
    __asm__ volatile("adrp %0, :gottprel:" #name "\n\t"            \
                     "ldr %0, [%0, #:gottprel_lo12:" #name "]\n\t" \
                     "mrs x16, tpidr_el0\n\t"                      \
                     "ldr %0, [x16, %0]"                           \
                     : "=r"(result)::"x16", "memory")

#endif
