/* unwind.h: what the unwinder needs to know of a processor's registers and frames. */
#ifndef GORT_ARCH_UNWIND_H
#define GORT_ARCH_UNWIND_H

#include <signal.h>
#include <stddef.h>
#include <string.h>

#include "arch/arch.h"

#ifdef __x86_64__
enum { ARCH_REGISTER_COUNT = 16, ARCH_FP = 6, ARCH_SP = 7, ARCH_INSTRUCTION_ALIGNMENT = 1 };
/* So a frame ends with its return address, and the rules say which frames have a frame pointer. */
enum { ARCH_CALL_PUSHES_ADDRESS = 1 };
#else
enum { ARCH_REGISTER_COUNT = 32, ARCH_FP = 29, ARCH_SP = 31, ARCH_INSTRUCTION_ALIGNMENT = 4 };
enum { ARCH_CALL_PUSHES_ADDRESS = 0 };
#endif

/* What an unwinder needs to know about stopped code. */
struct registers {
    uintptr_t general[ARCH_REGISTER_COUNT]; /* by DWARF number */
    uintptr_t pc; /* an address within the instruction it is at, so never a return address */
};

/* The port's part:
 *   of_frame        code that stopped at a call, and will have `sp` when that returns;
 *   of_context      code that a signal stopped;
 *   undo_call       after a call to an address that holds no code, goes back to the caller;
 *   unsigned        a saved return address without its signature;
 *   context_offset  where a register lies in a ucontext_t;
 *   ARCH_SIGRETURN_CODE         what a signal handler returns to;
 *   ARCH_SIGNAL_CONTEXT_OFFSET  and how far above the stack pointer its ucontext_t then is. */

#ifdef __x86_64__

static inline struct registers gort__arch_registers_of_frame(const struct switch_frame *frame,
                                                             uintptr_t sp) {
    return (struct registers){{[3] = frame->rbx,
                               [6] = frame->rbp,
                               sp,
                               [12] = frame->r12,
                               frame->r13,
                               frame->r14,
                               frame->r15},
                              frame->pc - 1};
}

#define ARCH_SIGRETURN_CODE \
    { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 } /* mov $15, %rax; syscall */
enum {
    ARCH_SIGNAL_CONTEXT_OFFSET = 0,
    ARCH_CONTEXT_PC_OFFSET = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
};

static inline size_t gort__arch_context_offset(unsigned column) {
    static const uint8_t slots[ARCH_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    return offsetof(ucontext_t, uc_mcontext.gregs) + slots[column] * sizeof(greg_t);
}

static inline uintptr_t gort__arch_unsigned(uintptr_t return_address) {
    return return_address;
}

static inline void gort__arch_undo_call(struct registers *registers) {
    registers->pc = *(const uintptr_t *)registers->general[ARCH_SP] - 1;
    registers->general[ARCH_SP] += sizeof(uintptr_t);
}

#else

/* Linux gives a program addresses above 48 bits only if it asks for them. */
static inline uintptr_t gort__arch_unsigned(uintptr_t return_address) {
    return return_address & ((UINT64_C(1) << 48) - 1);
}

static inline struct registers gort__arch_registers_of_frame(const struct switch_frame *frame,
                                                             uintptr_t sp) {
    struct registers registers = {{[ARCH_FP] = frame->fp, frame->pc, sp},
                                  gort__arch_unsigned(frame->pc) - 1};
    memcpy(&registers.general[19], frame->x19_to_x28, sizeof frame->x19_to_x28);
    return registers;
}

#define ARCH_SIGRETURN_CODE \
    { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 } /* mov x8, #139; svc #0 */
enum {
    ARCH_SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t),
    ARCH_CONTEXT_PC_OFFSET = offsetof(ucontext_t, uc_mcontext.pc),
};

/* The stack pointer follows x30. */
static inline size_t gort__arch_context_offset(unsigned column) {
    return offsetof(ucontext_t, uc_mcontext.regs) + column * sizeof(uint64_t);
}

static inline void gort__arch_undo_call(struct registers *registers) {
    registers->pc = gort__arch_unsigned(registers->general[30]) - 1;
}

#endif

static inline struct registers gort__arch_registers_of_context(const ucontext_t *context) {
    struct registers registers = {.pc = gort__arch_context_pc(context)};
    for (unsigned column = 0; column < ARCH_REGISTER_COUNT; column++) {
        memcpy(&registers.general[column],
               (const char *)context + gort__arch_context_offset(column), sizeof(uintptr_t));
    }
    return registers;
}

#endif
