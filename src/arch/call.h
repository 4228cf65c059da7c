/* call.h: a system call, as it stands in the registers that a signal handler is given. */
#ifndef GORT_ARCH_CALL_H
#define GORT_ARCH_CALL_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum { ARCH_CALL_ARGUMENTS = 6 };

struct arch_call {
    long number;
    uintptr_t arguments[ARCH_CALL_ARGUMENTS];
    uintptr_t sp;
    uintptr_t pc; /* of the instruction after it */
};

/* gort__arch_call_was_cut() says whether the thread is at that very call, and either has `error`
 * from it or is to execute it next. gort__arch_call_return() makes it go on with `result`. */

#ifdef __x86_64__

/* rax holds the number on the way in, and the result on the way out. */
static inline bool gort__arch_call_was_cut(const struct arch_call *call, const ucontext_t *context,
                                           long error) {
    enum { INSTRUCTION_SIZE = 2 };
    static const int order[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    const greg_t *registers = context->uc_mcontext.gregs;
    bool same = (uintptr_t)registers[REG_RSP] == call->sp;
    for (int i = 0; i < ARCH_CALL_ARGUMENTS; i++) {
        same &= (uintptr_t)registers[order[i]] == call->arguments[i];
    }
    uintptr_t pc = (uintptr_t)registers[REG_RIP];
    return same && ((pc == call->pc && registers[REG_RAX] == error) ||
                    (pc == call->pc - INSTRUCTION_SIZE && registers[REG_RAX] == call->number));
}

static inline void gort__arch_call_return(const struct arch_call *call, ucontext_t *context,
                                          long result) {
    context->uc_mcontext.gregs[REG_RAX] = result;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)call->pc;
}

#else

/* x8 holds the number. x0 holds the first argument on the way in, and the result on the way out. */
static inline bool gort__arch_call_was_cut(const struct arch_call *call, const ucontext_t *context,
                                           long error) {
    enum { INSTRUCTION_SIZE = 4 };
    const mcontext_t *machine = &context->uc_mcontext;
    bool same = machine->sp == call->sp && (int)machine->regs[8] == call->number;
    for (int i = 1; i < ARCH_CALL_ARGUMENTS; i++) {
        same &= machine->regs[i] == call->arguments[i];
    }
    uintptr_t x0 = machine->regs[0];
    return same && ((machine->pc == call->pc && x0 == (uintptr_t)error) ||
                    (machine->pc == call->pc - INSTRUCTION_SIZE && x0 == call->arguments[0]));
}

static inline void gort__arch_call_return(const struct arch_call *call, ucontext_t *context,
                                          long result) {
    context->uc_mcontext.regs[0] = (uintptr_t)result;
    context->uc_mcontext.pc = call->pc;
}

#endif
#endif
