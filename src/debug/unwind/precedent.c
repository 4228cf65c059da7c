#include "debug/unwind/precedent.h"

/* Searching more would take longer than unwinding. */
enum { MOST_WORDS = 4096 };

bool gort__precedent_matches(const struct precedent *precedent, const uintptr_t *words,
                             size_t count) {
    bool same = count == precedent->word_count && count > 0;
    for (size_t i = 0; same && i < precedent->landmark_count; i++) {
        const struct landmark *landmark = &precedent->landmarks[i];
        same = gort__arch_unsigned(words[landmark->index]) == landmark->word;
    }
    return same;
}

/* Notes every copy, since any of them may be the one in use. Returns false if there is none. */
static bool add_landmarks(struct precedent *precedent, const uintptr_t *words, size_t count,
                          uintptr_t address) {
    size_t before = precedent->landmark_count;
    for (size_t i = 0; i < count; i++) {
        if (gort__arch_unsigned(words[i]) == address) {
            if (precedent->landmark_count == MOST_LANDMARKS) {
                return false;
            }
            precedent->landmarks[precedent->landmark_count++] = (struct landmark){i, address};
        }
    }
    return precedent->landmark_count > before;
}

void gort__precedent_set(struct precedent *precedent, const uintptr_t *words, size_t count,
                         const struct backtrace *trace) {
    precedent->word_count = precedent->landmark_count = 0;
    bool usable = trace->complete && trace->elided == 0 && count <= MOST_WORDS;
    for (uint32_t i = 0; usable && i < trace->count; i++) {
        usable = add_landmarks(precedent, words, count, trace->pcs[i] + 1);
    }
    if (usable) {
        precedent->trace = *trace;
        precedent->word_count = count;
    }
}
