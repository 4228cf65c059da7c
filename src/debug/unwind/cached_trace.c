#include "debug/unwind/cached_trace.h"

/* Searching more would take longer than unwinding. */
enum { MOST_WORDS = 4096 };

bool gort__cached_trace_matches(const struct cached_trace *cached_trace, const uintptr_t *words,
                                size_t count) {
    bool same = count == cached_trace->word_count && count > 0;
    for (size_t i = 0; same && i < cached_trace->landmark_count; i++) {
        const struct landmark *landmark = &cached_trace->landmarks[i];
        same = gort__arch_unsigned(words[landmark->index]) == landmark->word;
    }
    return same;
}

/* Notes every copy, since any of them may be the one in use. Returns false if there is none. */
static bool add_landmarks(struct cached_trace *cached_trace, const uintptr_t *words, size_t count,
                          uintptr_t address) {
    size_t before = cached_trace->landmark_count;
    for (size_t i = 0; i < count; i++) {
        if (gort__arch_unsigned(words[i]) == address) {
            if (cached_trace->landmark_count == MOST_LANDMARKS) {
                return false;
            }
            cached_trace->landmarks[cached_trace->landmark_count++] = (struct landmark){i, address};
        }
    }
    return cached_trace->landmark_count > before;
}

void gort__cached_trace_set(struct cached_trace *cached_trace, const uintptr_t *words, size_t count,
                            const struct backtrace *trace) {
    cached_trace->word_count = cached_trace->landmark_count = 0;
    bool usable = trace->complete && trace->elided == 0 && count <= MOST_WORDS;
    for (uint32_t i = 0; usable && i < trace->count; i++) {
        usable = add_landmarks(cached_trace, words, count, trace->pcs[i] + 1);
    }
    if (usable) {
        cached_trace->trace = *trace;
        cached_trace->word_count = count;
    }
}
