#include "debug/unwind/backtrace.h"

#include "arch/calls.h"
#include "frames/walk.h"

/* A fraction of a second's work. A runaway recursion may have thirty times as many. */
enum { MOST_FRAMES = 1 << 20 };

/* Once the trace is full, its outer half is a ring. */
static void add_frame(struct backtrace *trace, uintptr_t pc) {
    if (trace->count < 2 * BACKTRACE_END) {
        trace->pcs[trace->count++] = pc;
    } else {
        trace->pcs[BACKTRACE_END + trace->elided++ % BACKTRACE_END] = pc;
    }
}

static void straighten_ring(struct backtrace *trace) {
    uintptr_t ring[BACKTRACE_END];
    memcpy(ring, &trace->pcs[BACKTRACE_END], sizeof ring);
    for (uint32_t i = 0; i < BACKTRACE_END; i++) {
        trace->pcs[BACKTRACE_END + i] = ring[(trace->elided + i) % BACKTRACE_END];
    }
}

/* Leaves the walk at the last frame, and returns what stopped it there. */
static enum walk_step record(struct backtrace *trace, struct walk *walk) {
    trace->count = trace->elided = 0;
    trace->complete = false;
    enum walk_step step;
    do {
        add_frame(trace, walk->registers.pc);
    } while ((step = gort__walk_step(walk)) == WALK_TO_CALLER && trace->elided < MOST_FRAMES);
    if (trace->elided > 0) {
        straighten_ring(trace);
    }
    trace->complete = step == WALK_OUTERMOST || step == WALK_NO_RULES;
    return step;
}

void gort__backtrace_take(struct backtrace *trace, const struct registers *registers) {
    record(trace, &(struct walk){.registers = *registers});
}

void gort__backtrace_take_copy(struct backtrace *trace, const void *copy, size_t size,
                               uintptr_t home) {
    struct switch_frame frame;
    memcpy(&frame, copy, sizeof frame);
    struct registers registers = gort__arch_registers_of_frame(&frame, home + sizeof frame);
    record(trace, &(struct walk){registers, .start = home, .size = size, .copy = copy});
}

/* ---- Without the registers ----
 *
 * Most frames are found from the stack pointer. The walk is lost at one that is found from another
 * register, which no inner frame has saved. That register is as good as always the frame pointer,
 * which points just below the frame's return address. That address is recognised by the call before
 * it. After a tail call or one through a pointer, it is looked for where the function's prologue
 * says that its frame ends. Failing both, the rest is left out. */

enum { MOST_SEARCHED_WORDS = 1 << 16, MOST_SAVED_REGISTERS = 8 };

static uintptr_t find_frame_pointer(const struct walk *walk, const struct stack_copy *copy) {
    const uintptr_t *words = copy->words;
    size_t count = copy->size / sizeof *words;
    size_t first = (walk->registers.general[ARCH_SP] - copy->home) / sizeof *words;
    for (size_t i = first; i + 1 < count && i - first < MOST_SEARCHED_WORDS; i++) {
        if (gort__arch_returns_from(words[i + 1], walk->rules.function, gort__is_code)) {
            return copy->home + i * sizeof *words;
        }
    }
    long locals_size = gort__arch_locals_size(walk->rules.function);
    first += (size_t)locals_size / sizeof *words;
    for (size_t i = first; locals_size >= 0 && i + 1 < count && i - first <= MOST_SAVED_REGISTERS;
         i++) {
        uintptr_t place = copy->home + i * sizeof *words;
        bool leads_up = words[i] > place && words[i] < copy->home + copy->size;
        if (leads_up && gort__is_code(words[i + 1] - 1)) {
            return place;
        }
    }
    return 0;
}

void gort__backtrace_take_blind(struct backtrace *trace, const struct stack_copy *copy,
                                const uintptr_t outermost[2]) {
    struct registers known = {{[ARCH_SP] = copy->home}, copy->pc};
    struct walk walk = {known, .start = copy->home, .size = copy->size, .copy = copy->words};
    if (record(trace, &walk) == WALK_LOST) {
        trace->complete =
            walk.rules.function == outermost[0] || walk.rules.function == outermost[1];
        known.general[ARCH_FP] = trace->complete ? 0 : find_frame_pointer(&walk, copy);
        if (known.general[ARCH_FP] != 0) {
            walk.registers = known;
            record(trace, &walk);
        }
    }
    trace->complete &= trace->count > 1; /* a link register is unknown too */
}
