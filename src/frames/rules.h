/* rules.h: what .eh_frame says about one instruction: where its caller's registers are.
 * The format is DWARF's call frame information, as the Linux Standard Base amends it. */
#ifndef GORT_FRAMES_RULES_H
#define GORT_FRAMES_RULES_H

#include <stdbool.h>

#include "arch/unwind.h"

/* A column is a register's DWARF number. The CFA is the stack pointer from before the call. */
enum { COLUMN_CFA = ARCH_REGISTER_COUNT + 1, COLUMN_IGNORED, COLUMN_COUNT };

/* An expression's operand is its distance from the index. */
enum rule_kind {
    RULE_SAME,
    RULE_LOST,
    RULE_AT_OFFSET, /* from the CFA */
    RULE_AT_EXPRESSION,
    RULE_REGISTER, /* the value of another column, plus the operand */
    RULE_EXPRESSION,
};

struct rule {
    uint8_t kind, column;
    int32_t operand;
};

struct frame_rules {
    const uint8_t *index;
    uintptr_t function; /* its first instruction */
    unsigned return_column;
    bool is_signal_frame; /* so its caller was interrupted, and made no call */
    struct row {
        struct rule saved[COLUMN_COUNT];
    } row;
};

/* `index` is the .eh_frame_hdr of pc's object. Returns false if it has no rules that we can use. */
bool gort__frame_rules_find(struct frame_rules *rules, const uint8_t *index, uintptr_t pc);

/* Each reads a number of variable length, and moves *next past it. */
uint64_t gort__leb_unsigned(const uint8_t **next);
int64_t gort__leb_signed(const uint8_t **next);

#endif
