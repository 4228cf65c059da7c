/* labels.h: what gort_set_label has given a goroutine or a plain thread.
 *
 * Labels are NULL, or a key and its value, then the next, each with its terminator, and last an
 * empty key. The owner replaces them whole, so a signal handler on its thread may read them, as
 * may whoever has stopped the owner. */
#ifndef GORT_SYNC_LABELS_H
#define GORT_SYNC_LABELS_H

#include <string.h>

#include "sync/keys.h"

enum { LABELS_LIMIT = 1024 }; /* in bytes, without the empty key */

static inline char *gort__labels_of(const struct g *g) {
    const struct locals *locals = g->locals;
    return locals ? locals->labels : NULL;
}

static inline const char *gort__label_value(const char *key) {
    return key + strlen(key) + 1;
}

#define FOR_EACH_LABEL(key, labels)                     \
    for (const char *(key) = (labels); (key) && *(key); \
         (key) = gort__label_value(gort__label_value(key)))

/* Without the empty key. */
static inline size_t gort__labels_size(const char *labels) {
    const char *end = labels;
    while (end && *end) {
        end = gort__label_value(gort__label_value(end));
    }
    return labels ? (size_t)(end - labels) : 0;
}

/* Outside the runtime: gives the caller a copy of these, or none if memory is short. */
void gort__labels_copy(struct g *self, const char *labels);

#endif
