#include "sync/labels.h"

#include <stdlib.h>

#include "sched/goroutine/enter.h"
#include "sched/goroutine/forker.h"
#include "sched/state/observe.h"

/* Writes to `out` unless it is NULL, and returns the size that the label takes. */
static size_t put(char *out, size_t at, const char *key, const char *value) {
    if (out) {
        stpcpy(stpcpy(out + at, key) + 1, value);
    }
    return strlen(key) + strlen(value) + 2;
}

/* The same for the old labels with one changed. */
static size_t merge(char *out, const char *old, const char *key, const char *value) {
    size_t size = 0;
    FOR_EACH_LABEL(other, old) {
        if (strcmp(other, key) != 0) {
            size += put(out, size, other, gort__label_value(other));
        }
    }
    return value ? size + put(out, size, key, value) : size;
}

static void replace(struct g *self, char *labels) {
    char *old = gort__labels_of(self);
    gort__enter();
    self->locals->labels = labels;
    gort__trace(TRACE_LABEL, gort__p_of(self), self, 0);
    gort__leave(self);
    free(old);
    gort__forker_changed(self);
}

void gort__labels_copy(struct g *self, const char *labels) {
    size_t size = gort__labels_size(labels);
    if (gort__locals_ensure(self) == 0) {
        char *copy = size > 0 ? malloc(size + 1) : NULL;
        replace(self, copy ? memcpy(copy, labels, size + 1) : NULL);
    }
}

int gort_set_label(const char *key, const char *value) {
    if (!key || !*key) {
        return -EINVAL;
    }
    struct g *self = gort__self();
    char *old = gort__labels_of(self);
    size_t size = merge(NULL, old, key, value);
    if (size > LABELS_LIMIT) {
        return -E2BIG;
    }
    char *labels = NULL;
    if (size == 0 && !old) {
        return 0;
    }
    if (size > 0) {
        int errno_before = errno;
        labels = gort__locals_ensure(self) == 0 ? malloc(size + 1) : NULL;
        errno = errno_before;
        if (!labels) {
            return -ENOMEM;
        }
        labels[merge(labels, old, key, value)] = '\0';
    }
    replace(self, labels);
    return 0;
}
