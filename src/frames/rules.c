#include "frames/rules.h"

/* The encodings of addresses that linkers use on 64-bit Linux. */
enum { UDATA4 = 0x03, SDATA4 = 0x0b, PCREL = 0x10, DATAREL = 0x30, FORMAT = 0x0f };

/* The instructions. The first three carry an operand in their low six bits. */
enum { ADVANCE = 0x40, OFFSET = 0x80, RESTORE = 0xc0 };

enum {
    NOP,
    ADVANCE_1 = 2,
    ADVANCE_2,
    ADVANCE_4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    VAL_EXPRESSION = 0x16,
    NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE,
};

/* Compilers remember one row at a time. */
enum { MOST_REMEMBERED = 2 };

struct machine {
    struct frame_rules *rules;
    const uint8_t *next;
    uint64_t code_factor;
    int64_t data_factor;
    uintptr_t location; /* where the present row begins */
    struct row initial, remembered[MOST_REMEMBERED];
    size_t remembered_count;
};

uint64_t gort__leb_unsigned(const uint8_t **next) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint64_t byte = *(*next)++;
        value |= (byte & 0x7f) << shift % 64;
        if (byte < 0x80) {
            return value;
        }
    }
}

int64_t gort__leb_signed(const uint8_t **next) {
    const uint8_t *start = *next;
    uint64_t value = gort__leb_unsigned(next);
    uint64_t sign = UINT64_C(1) << (7 * (*next - start) - 1) % 64;
    return (int64_t)((value ^ sign) - sign);
}

static int32_t int_at(const uint8_t *bytes) {
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* ---- Running the instructions ---- */

static uint8_t column_of(uint64_t number) {
    return (uint8_t)(number < COLUMN_CFA ? number : COLUMN_IGNORED);
}

static uint8_t take_column(struct machine *machine) {
    return column_of(gort__leb_unsigned(&machine->next));
}

static struct rule take_offset(struct machine *machine, bool is_signed) {
    int64_t steps =
        is_signed ? gort__leb_signed(&machine->next) : (int64_t)gort__leb_unsigned(&machine->next);
    return (struct rule){RULE_AT_OFFSET, 0, (int32_t)(steps * machine->data_factor)};
}

static struct rule take_expression(struct machine *machine, enum rule_kind kind) {
    struct rule rule = {(uint8_t)kind, 0, (int32_t)(machine->next - machine->rules->index)};
    uint64_t size = gort__leb_unsigned(&machine->next);
    machine->next += size;
    return rule;
}

static void advance(struct machine *machine, size_t size) {
    uint32_t steps = 0;
    memcpy(&steps, machine->next, size);
    machine->next += size;
    machine->location += steps * machine->code_factor;
}

/* For the instructions that begin by naming a column. */
static bool set_rule(struct machine *machine, unsigned op, uint8_t column) {
    struct rule *rule = &machine->rules->row.saved[column];
    switch (op) {
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        *rule = take_offset(machine, op == OFFSET_EXTENDED_SF);
        return true;
    case RESTORE_EXTENDED:
        *rule = machine->initial.saved[column];
        return true;
    case UNDEFINED:
    case SAME_VALUE:
        rule->kind = op == UNDEFINED ? RULE_LOST : RULE_SAME;
        return true;
    case REGISTER:
        *rule = (struct rule){RULE_REGISTER, take_column(machine), 0};
        return true;
    case EXPRESSION:
    case VAL_EXPRESSION:
        *rule = take_expression(machine, op == EXPRESSION ? RULE_AT_EXPRESSION : RULE_EXPRESSION);
        return true;
    default:
        return false;
    }
}

static bool execute(struct machine *machine, unsigned op) {
    struct row *row = &machine->rules->row;
    struct rule *cfa = &row->saved[COLUMN_CFA];
    if (op >= OFFSET) {
        return set_rule(machine, op >= RESTORE ? RESTORE_EXTENDED : OFFSET_EXTENDED,
                        column_of(op % ADVANCE));
    }
    if (op >= ADVANCE) {
        machine->location += (op - ADVANCE) * machine->code_factor;
        return true;
    }
    switch (op) {
    case NOP:
    case NEGATE_RA_STATE:
        return true;
    case GNU_ARGS_SIZE:
        gort__leb_unsigned(&machine->next);
        return true;
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        advance(machine, (size_t)1 << (op - ADVANCE_1));
        return true;
    case REMEMBER_STATE:
        if (machine->remembered_count == MOST_REMEMBERED) {
            return false;
        }
        machine->remembered[machine->remembered_count++] = *row;
        return true;
    case RESTORE_STATE:
        if (machine->remembered_count == 0) {
            return false;
        }
        *row = machine->remembered[--machine->remembered_count];
        return true;
    case DEF_CFA:
    case DEF_CFA_REGISTER:
    case DEF_CFA_OFFSET:
        cfa->kind = RULE_REGISTER;
        if (op != DEF_CFA_OFFSET) {
            cfa->column = take_column(machine);
        }
        if (op != DEF_CFA_REGISTER) {
            cfa->operand = (int32_t)gort__leb_unsigned(&machine->next);
        }
        return true;
    case DEF_CFA_EXPRESSION:
        *cfa = take_expression(machine, RULE_EXPRESSION);
        return true;
    default:
        return set_rule(machine, op, take_column(machine));
    }
}

/* Runs what is left of a record, which begins with its length, as far as the row for pc. */
static bool run(struct machine *machine, const uint8_t *record, uintptr_t pc) {
    const uint8_t *end = record + 4 + int_at(record);
    while (machine->next < end && machine->location <= pc) {
        if (!execute(machine, *machine->next++)) {
            return false;
        }
    }
    return true;
}

/* ---- Finding them ---- */

/* Reads a CIE, the record that functions share, up to its instructions. */
static bool read_common(struct machine *machine, const uint8_t *common) {
    const char *augmentation = (const char *)common + 9;
    const uint8_t *next = common + 10 + strlen(augmentation);
    machine->code_factor = gort__leb_unsigned(&next);
    machine->data_factor = gort__leb_signed(&next);
    machine->rules->return_column = column_of(gort__leb_unsigned(&next));
    if (*augmentation != 'z') {
        return false;
    }
    uint64_t size = gort__leb_unsigned(&next);
    machine->next = next + size;
    uint8_t encoding = 0;
    while (*++augmentation) {
        if (*augmentation == 'R') {
            encoding = *next++;
        } else if (*augmentation == 'L') {
            next++;
        } else if (*augmentation == 'P') {
            next += (*next & FORMAT) == UDATA4 || (*next & FORMAT) == SDATA4 ? 5 : 9;
        }
        machine->rules->is_signal_frame |= *augmentation == 'S';
    }
    return encoding == (PCREL | SDATA4);
}

/* Returns the FDE, the record of one function, that begins last at or before pc, or NULL. */
static const uint8_t *search(const uint8_t *index, uintptr_t pc) {
    static const uint8_t usual_form[] = {1, PCREL | SDATA4, UDATA4, DATAREL | SDATA4};
    if (memcmp(index, usual_form, sizeof usual_form) != 0) {
        return NULL;
    }
    const uint8_t *table = index + 12; /* pairs of a function and its record */
    size_t low = 0;
    for (size_t high = (size_t)int_at(index + 8); low < high;) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)index + (uintptr_t)int_at(table + 8 * middle) <= pc) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 ? index + int_at(table + 8 * low - 4) : NULL;
}

bool gort__frame_rules_find(struct frame_rules *rules, const uint8_t *index, uintptr_t pc) {
    const uint8_t *function = search(index, pc);
    if (!function) {
        return false;
    }
    const uint8_t *common = function + 4 - int_at(function + 4);
    *rules = (struct frame_rules){
        .index = index, .function = (uintptr_t)function + 8 + (uintptr_t)int_at(function + 8)};
    struct machine machine = {.rules = rules, .location = rules->function};
    if (!read_common(&machine, common) ||
        pc - machine.location >= (uintptr_t)int_at(function + 12) || !run(&machine, common, pc)) {
        return false;
    }
    machine.initial = rules->row;
    machine.next = function + 16;
    uint64_t augmentation_size = gort__leb_unsigned(&machine.next);
    machine.next += augmentation_size;
    return run(&machine, function, pc);
}
