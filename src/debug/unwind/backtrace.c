#include "debug/unwind/backtrace.h"

#include <unwind.h>

/* A fraction of a second's work. A runaway recursion may have thirty times as many. */
enum { MOST_FRAMES = 1 << 20 };

struct walk {
    struct backtrace *trace;
    bool arrived; /* past the walker's own frames */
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
    if (pc != 0) {
        add_frame(walk->trace, interrupted ? pc : pc - 1);
    }
    return walk->trace->elided < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk_frames(void *walk) {
    _Unwind_Backtrace(visit_frame, walk);
}

void gort__backtrace_take(struct backtrace *trace, const struct registers *registers) {
    trace->count = trace->elided = 0;
    trace->complete = false;
    gort__arch_call_beneath(registers, walk_frames, &(struct walk){.trace = trace});
    if (trace->elided > 0) {
        straighten_ring(trace);
    }
    trace->complete = trace->count > 0 && trace->elided < MOST_FRAMES;
}

void gort__backtrace_take_copy(struct backtrace *trace, uintptr_t *copy, size_t size,
                               uintptr_t home) {
    /* Saved frame pointers must lead into the copy. Moving any other word too does no harm. */
    for (size_t i = 0; i < size / sizeof *copy; i++) {
        if (copy[i] - home <= size) {
            copy[i] += (uintptr_t)copy - home;
        }
    }
    const struct switch_frame *frame = (const struct switch_frame *)copy;
    struct registers registers = gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1));
    gort__backtrace_take(trace, &registers);
}
