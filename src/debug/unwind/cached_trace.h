/* cached_trace.h: recognising a suspended stack that unwinds as an earlier one did.
 *
 * The unwinder is slow beside a comparison, and a large program has many goroutines in few places.
 * A return address determines the size of its frame, and so where the next one is. Two stacks of
 * one depth with the same return addresses at the same places therefore have the same backtrace. */
#ifndef GORT_DEBUG_UNWIND_CACHED_TRACE_H
#define GORT_DEBUG_UNWIND_CACHED_TRACE_H

#include "debug/unwind/backtrace.h"

enum { MOST_LANDMARKS = 64 };

/* Matches nothing when zeroed. */
struct cached_trace {
    size_t word_count, landmark_count;
    struct landmark {
        size_t index;
        uintptr_t word;
    } landmarks[MOST_LANDMARKS];
    struct backtrace trace;
};

/* `words` is the whole of a stack, from its stack pointer up. */
bool gort__cached_trace_matches(const struct cached_trace *cached_trace, const uintptr_t *words,
                                size_t count);
/* Leaves one that matches nothing if the stack is too deep. */
void gort__cached_trace_set(struct cached_trace *cached_trace, const uintptr_t *words, size_t count,
                            const struct backtrace *trace);

#endif
