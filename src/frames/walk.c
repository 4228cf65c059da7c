#include "frames/walk.h"

#include "os/images.h"
#include "os/pages.h"

/* No page is smaller. */
#define PAGE_OF(address) ((address) >> 12)

/* Sanitizers do not expect anybody to read saved registers. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t load(struct walk *walk,
                                                                        uintptr_t address) {
    walk->failed = walk->failed || address % sizeof address != 0 || PAGE_OF(address) == 0;
    if (walk->failed) {
        return 0;
    }
    if (address - walk->start < walk->size) {
        return *(const uintptr_t *)(walk->copy ? address - walk->start + (uintptr_t)walk->copy
                                               : address);
    }
    if (PAGE_OF(address) != walk->readable_page && gort__os_would_fault((const void *)address)) {
        walk->failed = true;
        return 0;
    }
    walk->readable_page = PAGE_OF(address);
    return *(const uintptr_t *)address;
}

/* On x86-64, the column after the registers is the program counter. */
static uintptr_t register_value(const struct walk *walk, uint64_t column) {
    return column < ARCH_REGISTER_COUNT ? walk->registers.general[column] : walk->registers.pc;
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

static uintptr_t recover(struct walk *walk, uint64_t column, uintptr_t cfa) {
    const struct frame_rules *frame = &walk->rules;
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

static bool find_rules(struct frame_rules *rules, uintptr_t pc) {
    struct os_image image;
    return gort__os_image_at(pc, &image) && image.unwind_index &&
           gort__frame_rules_find(rules, image.unwind_index, pc);
}

bool gort__is_code(uintptr_t address) {
    struct frame_rules rules;
    return find_rules(&rules, address);
}

/* ---- Out of a signal handler, where only glibc on x86-64 is sure to have rules ---- */

/* A walk that has gone astray may be at any data, so sanitizers must not see this either. */
static bool returns_from_signal(struct walk *walk) {
    static const uint8_t sigreturn[] = ARCH_SIGRETURN_CODE;
    bool matches = true;
    for (size_t i = 0; matches && i < sizeof sigreturn; i++) {
        uintptr_t at = walk->registers.pc + 1 + i;
        uintptr_t word = load(walk, at - at % sizeof at);
        matches = (uint8_t)(word >> at % sizeof at * 8) == sigreturn[i] && !walk->failed;
    }
    walk->failed = false;
    return matches;
}

static enum walk_step leave_handler(struct walk *walk) {
    uintptr_t context = walk->registers.general[ARCH_SP] + ARCH_SIGNAL_CONTEXT_OFFSET;
    struct registers interrupted = {.pc = load(walk, context + ARCH_CONTEXT_PC_OFFSET)};
    for (unsigned column = 0; column < ARCH_REGISTER_COUNT; column++) {
        interrupted.general[column] = load(walk, context + gort__arch_context_offset(column));
    }
    if (walk->failed) {
        return WALK_LOST;
    }
    walk->rules = (struct frame_rules){.is_signal_frame = true};
    walk->registers = interrupted;
    return WALK_TO_CALLER;
}

/* ---- Steps ---- */

enum walk_step gort__walk_step(struct walk *walk) {
    const struct frame_rules *rules = &walk->rules;
    walk->failed = false;
    bool has_rules = find_rules(&walk->rules, walk->registers.pc);
    if ((!has_rules || rules->is_signal_frame) && returns_from_signal(walk)) {
        return leave_handler(walk);
    }
    if (!has_rules) {
        return WALK_NO_RULES;
    }
    if (rules->row.saved[rules->return_column].kind == RULE_LOST) {
        return WALK_OUTERMOST;
    }
    uintptr_t cfa = recover(walk, COLUMN_CFA, 0);
    uintptr_t resume_at = gort__arch_unsigned(recover(walk, rules->return_column, cfa));
    struct registers caller = {.pc = rules->is_signal_frame ? resume_at : resume_at - 1};
    for (unsigned column = 0; column < ARCH_REGISTER_COUNT; column++) {
        caller.general[column] = recover(walk, column, cfa);
    }
    bool moved = caller.general[ARCH_SP] != walk->registers.general[ARCH_SP] ||
                 caller.pc != walk->registers.pc;
    if (!moved || resume_at == 0 || walk->failed) {
        return WALK_LOST;
    }
    walk->registers = caller;
    return WALK_TO_CALLER;
}

uint32_t gort__walk(const struct registers *registers, size_t stack_size, uintptr_t *pcs,
                    uint32_t most) {
    struct walk walk = {
        .registers = *registers, .start = registers->general[ARCH_SP], .size = stack_size};
    uint32_t count = 0;
    do {
        pcs[count++] = walk.registers.pc;
    } while (count < most && gort__walk_step(&walk) == WALK_TO_CALLER);
    return count;
}
