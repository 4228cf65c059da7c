#include "debug/unwind/backtrace.h"

#include <unwind.h>

#include "arch/calls.h"
#include "base/compiler.h"

/* A fraction of a second's work. A runaway recursion may have thirty times as many. */
enum { MOST_FRAMES = 1 << 20 };

struct walk {
    struct backtrace *trace;
    bool arrived;           /* past the walker's own frames */
    uintptr_t function, sp; /* of the outermost frame so far */
    uintptr_t last_sp;      /* even of what was no frame */
};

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

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *arg) {
    struct walk *walk = arg;
    if (!walk->arrived) {
        walk->arrived = _Unwind_GetRegionStart(context) == (uintptr_t)gort__arch_call_beneath;
        return _URC_NO_REASON;
    }
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    walk->last_sp = _Unwind_GetCFA(context);
    if (pc != 0) {
        walk->function = _Unwind_GetRegionStart(context);
        walk->sp = walk->last_sp;
        add_frame(walk->trace, interrupted ? pc : pc - 1);
    }
    return walk->trace->elided < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk_frames(void *walk) {
    _Unwind_Backtrace(visit_frame, walk);
}

static struct walk walk_from(struct backtrace *trace, const struct registers *registers) {
    trace->count = trace->elided = 0;
    trace->complete = false;
    struct walk walk = {.trace = trace};
    gort__arch_call_beneath(registers, walk_frames, &walk);
    if (trace->elided > 0) {
        straighten_ring(trace);
    }
    trace->complete = trace->count > 0 && trace->elided < MOST_FRAMES;
    return walk;
}

void gort__backtrace_take(struct backtrace *trace, const struct registers *registers) {
    walk_from(trace, registers);
}

/* Saved frame pointers must lead into the copy. Moving any other word too does no harm. */
static void relocate(uintptr_t *copy, size_t size, uintptr_t home) {
    for (size_t i = 0; i < size / sizeof *copy; i++) {
        if (copy[i] - home <= size) {
            copy[i] += (uintptr_t)copy - home;
        }
    }
}

void gort__backtrace_take_copy(struct backtrace *trace, uintptr_t *copy, size_t size,
                               uintptr_t home) {
    relocate(copy, size, home);
    const struct switch_frame *frame = (const struct switch_frame *)copy;
    struct registers registers = gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1));
    gort__backtrace_take(trace, &registers);
}

/* ---- Without the registers ----
 *
 * Most frames are found from the stack pointer. One that is found from another register, which no
 * inner frame has saved, leads the unwinder to a decoy where it stops. That register is as good as
 * always the frame pointer, which points just below the frame's return address. That address is
 * recognised by the call before it. After a tail call or one through a pointer, it is looked for
 * where the function's prologue says that its frame ends. Failing both, the rest is left out. */

enum { DECOY_WORDS = 64, MOST_SEARCHED_WORDS = 1 << 16, MOST_SAVED_REGISTERS = 8 };

static bool is_code(uintptr_t address) {
    return _Unwind_FindEnclosingFunction((void *)(address + 1)) != NULL;
}

static uintptr_t find_frame_pointer(const struct walk *walk, const struct stack_copy *copy) {
    size_t count = copy->size / sizeof *copy->words;
    size_t first = (walk->sp - (uintptr_t)copy->words) / sizeof *copy->words;
    for (size_t i = first; i + 1 < count && i - first < MOST_SEARCHED_WORDS; i++) {
        if (gort__arch_returns_from(copy->words[i + 1], walk->function, is_code)) {
            return (uintptr_t)&copy->words[i];
        }
    }
    long locals_size = gort__arch_locals_size(walk->function);
    first += (size_t)locals_size / sizeof *copy->words;
    for (size_t i = first; locals_size >= 0 && i + 1 < count && i - first <= MOST_SAVED_REGISTERS;
         i++) {
        uintptr_t record = (uintptr_t)&copy->words[i];
        bool leads_up = copy->words[i] > record && copy->words[i] < (uintptr_t)&copy->words[count];
        if (leads_up && is_code(copy->words[i + 1] - 1)) {
            return record;
        }
    }
    return 0;
}

void gort__backtrace_take_blind(struct backtrace *trace, const struct stack_copy *copy,
                                const uintptr_t outermost[2]) {
    relocate(copy->words, copy->size, copy->home);
    /* A frame that has realigned the stack keeps its caller's below the frame pointer. */
    uintptr_t decoy[2 * DECOY_WORDS] = {0};
    for (size_t i = 0; i < DECOY_WORDS; i++) {
        decoy[i] = (uintptr_t)&decoy[DECOY_WORDS + 2];
    }
    struct registers registers = gort__arch_registers_all_but_unknown(
        copy->pc, (uintptr_t)copy->words, (uintptr_t)&decoy[DECOY_WORDS]);
    struct walk walk = walk_from(trace, &registers);
    bool strayed = walk.last_sp - (uintptr_t)decoy <= sizeof decoy;
    if (strayed && walk.function != outermost[0] && walk.function != outermost[1]) {
        registers.general[ARCH_FP] = find_frame_pointer(&walk, copy);
        trace->complete = false;
        if (registers.general[ARCH_FP] != 0) {
            walk = walk_from(trace, &registers);
            trace->complete &= walk.last_sp - (uintptr_t)decoy > sizeof decoy;
        }
    }
    trace->complete &= trace->count > 1; /* a link register is unknown too */
}
