/* call.h: a system call, as it stands in the registers that a signal handler is given. */
#ifndef GORT_ARCH_CALL_H
#define GORT_ARCH_CALL_H

#include <stdint.h>
#include <string.h>
#include <ucontext.h>

/* The second stands for a number or an argument that the call's result has replaced. */
enum { ARCH_CALL_ARGUMENTS = 6, ARCH_LOST = -1 };

struct arch_call {
    long number;
    uintptr_t arguments[ARCH_CALL_ARGUMENTS];
    uintptr_t sp;
    uintptr_t pc; /* of the instruction after it */
};

/* The port's part:
 *   ARCH_CALL_CODE   the instruction;
 *   call_ahead       the call that the thread makes next, if it is at that instruction;
 *   call_behind      the call that it has made, and its result, if it is just after it;
 *   call_return      makes it go on after `call`, with `result`. */

#ifdef __x86_64__

#define ARCH_CALL_CODE \
    { 0x0f, 0x05 }
enum { ARCH_CALL_SIZE = 2 };

static inline struct arch_call gort__arch_call_ahead(const ucontext_t *context) {
    static const int order[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    const greg_t *registers = context->uc_mcontext.gregs;
    struct arch_call call = {.number = registers[REG_RAX],
                             .sp = (uintptr_t)registers[REG_RSP],
                             .pc = (uintptr_t)registers[REG_RIP] + ARCH_CALL_SIZE};
    for (int i = 0; i < ARCH_CALL_ARGUMENTS; i++) {
        call.arguments[i] = (uintptr_t)registers[order[i]];
    }
    return call;
}

static inline struct arch_call gort__arch_call_behind(const ucontext_t *context, long *result) {
    struct arch_call call = gort__arch_call_ahead(context);
    *result = call.number;
    call.number = ARCH_LOST;
    call.pc -= ARCH_CALL_SIZE;
    return call;
}

static inline void gort__arch_call_return(const struct arch_call *call, ucontext_t *context,
                                          long result) {
    context->uc_mcontext.gregs[REG_RAX] = result;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)call->pc;
}

#else

#define ARCH_CALL_CODE \
    { 0x01, 0x00, 0x00, 0xd4 }
enum { ARCH_CALL_SIZE = 4 };

static inline struct arch_call gort__arch_call_ahead(const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
    struct arch_call call = {
        .number = (int)machine->regs[8], .sp = machine->sp, .pc = machine->pc + ARCH_CALL_SIZE};
    memcpy(call.arguments, machine->regs, sizeof call.arguments);
    return call;
}

static inline struct arch_call gort__arch_call_behind(const ucontext_t *context, long *result) {
    struct arch_call call = gort__arch_call_ahead(context);
    *result = (long)call.arguments[0];
    call.arguments[0] = (uintptr_t)ARCH_LOST;
    call.pc -= ARCH_CALL_SIZE;
    return call;
}

static inline void gort__arch_call_return(const struct arch_call *call, ucontext_t *context,
                                          long result) {
    context->uc_mcontext.regs[0] = (uintptr_t)result;
    context->uc_mcontext.pc = call->pc;
}

#endif
#endif
