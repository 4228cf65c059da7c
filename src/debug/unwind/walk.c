#include "debug/unwind/walk.h"

#include "debug/unwind/frame_rules.h"
#include "os/objects.h"
#include "os/pages.h"

/* No page is smaller. */
#define PAGE_OF(address) ((address) >> 12)
/* What lies above this in a return address is a signature. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct walk {
    const struct registers *registers; /* of the frame being left */
    uintptr_t stack_start, stack_size, readable_page;
    bool failed;
};

/* The kernel tries any other page first. Sanitizers do not expect anybody to read saved registers.
 */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t load(struct walk *walk,
                                                                        uintptr_t address) {
    walk->failed =
        walk->failed || address % sizeof address != 0 ||
        (address - walk->stack_start >= walk->stack_size &&
         PAGE_OF(address) != walk->readable_page && gort__os_would_fault((const void *)address));
    if (walk->failed) {
        return 0;
    }
    walk->readable_page = PAGE_OF(address);
    return *(const uintptr_t *)address;
}

/* On x86-64, the column after the registers is the program counter. */
static uintptr_t register_value(const struct walk *walk, uint64_t column) {
    return column < ARCH_REGISTER_COUNT ? walk->registers->general[column] : walk->registers->pc;
}

/* Knows the operations that describe signal frames, PLT stubs and realigned stacks. */
static uintptr_t evaluate(struct walk *walk, const uint8_t *code, uintptr_t first) {
    enum { DEREF = 0x06, AND = 0x1a, PLUS = 0x22, PLUS_UCONST, SHL, GE = 0x2a };
    enum { LIT0 = 0x30, LIT31 = 0x4f, BREG0 = 0x70, BREG31 = 0x8f, DEPTH = 8 };
    uintptr_t stack[DEPTH] = {first};
    size_t top = 0;
    uint64_t size = gort__leb_unsigned(&code);
    for (const uint8_t *end = code + size; code < end && !walk->failed;) {
        unsigned op = *code++;
        if (op >= LIT0 && op <= LIT31 && top + 1 < DEPTH) {
            stack[++top] = op - LIT0;
        } else if (op >= BREG0 && op <= BREG31 && top + 1 < DEPTH) {
            stack[++top] = register_value(walk, op - BREG0) + (uintptr_t)gort__leb_signed(&code);
        } else if (op == DEREF) {
            stack[top] = load(walk, stack[top]);
        } else if (op == PLUS_UCONST) {
            stack[top] += gort__leb_unsigned(&code);
        } else if ((op == AND || op == PLUS || op == SHL || op == GE) && top > 0) {
            uintptr_t b = stack[top--];
            uintptr_t a = stack[top];
            stack[top] = op == AND ? a & b : op == PLUS ? a + b : op == SHL ? a << b % 64 : a >= b;
        } else {
            walk->failed = true;
        }
    }
    return stack[top];
}

static uintptr_t recover(struct walk *walk, const struct frame_rules *frame, uint64_t column,
                         uintptr_t cfa) {
    struct rule rule = frame->row.saved[column];
    switch ((enum rule_kind)rule.kind) {
    case RULE_SAME:
        return column == ARCH_SP ? cfa : register_value(walk, column);
    case RULE_AT_OFFSET:
        return load(walk, cfa + (uintptr_t)rule.operand);
    case RULE_AT_EXPRESSION:
        return load(walk, evaluate(walk, frame->index + rule.operand, cfa));
    case RULE_REGISTER:
        return register_value(walk, rule.column) + (uintptr_t)rule.operand;
    case RULE_EXPRESSION:
        return evaluate(walk, frame->index + rule.operand, cfa);
    default:
        return 0;
    }
}

/* Makes *registers those of the caller. Returns false if there is none, or it cannot be found. */
static bool step_out(struct walk *walk, struct registers *registers) {
    struct frame_rules frame;
    const uint8_t *index = gort__os_unwind_index(registers->pc);
    if (!index || !gort__frame_rules_find(&frame, index, registers->pc)) {
        return false;
    }
    uintptr_t cfa = recover(walk, &frame, COLUMN_CFA, 0);
    uintptr_t resume_at = recover(walk, &frame, frame.return_column, cfa) & ADDRESS_MASK;
    struct registers caller = {.pc = frame.is_signal_frame ? resume_at : resume_at - 1};
    for (unsigned column = 0; column < ARCH_REGISTER_COUNT; column++) {
        caller.general[column] = recover(walk, &frame, column, cfa);
    }
    bool moved =
        caller.general[ARCH_SP] != registers->general[ARCH_SP] || caller.pc != registers->pc;
    *registers = caller;
    return moved && resume_at != 0 && !walk->failed;
}

uint32_t gort__walk(struct registers *registers, size_t stack_size, uintptr_t *pcs, uint32_t most) {
    struct walk walk = {.registers = registers,
                        .stack_start = registers->general[ARCH_SP],
                        .stack_size = stack_size,
                        .readable_page = UINTPTR_MAX};
    uint32_t count = 0;
    do {
        pcs[count++] = registers->pc;
    } while (count < most && step_out(&walk, registers));
    return count;
}
