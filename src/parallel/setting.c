/* setting.c: copying a G's setting, and giving it to another. */
#include "parallel/setting.h"

#include <stdlib.h>

#include "sync/ctx_record.h"
#include "sync/labels.h"

static gort_ctx *ctx_of(const struct setting *setting) {
    return setting->branch ? setting->branch->ctx : NULL;
}

static bool has_labels(const struct g *self, const struct setting *setting) {
    const char *labels = gort__labels_of(self);
    return gort__labels_size(labels) == setting->labels_size &&
           (!labels || memcmp(labels, setting->labels, setting->labels_size) == 0);
}

struct setting *gort__setting_new(const struct g *self) {
    const char *labels = gort__labels_of(self);
    size_t size = gort__labels_size(labels);
    struct setting *setting = malloc(sizeof *setting + size + 1);
    if (!setting) {
        return NULL;
    }
    *setting = (struct setting){.priority = self->priority, .labels_size = size};
    memcpy(setting->labels, labels ? labels : "", size + 1);
    if (self->ctx) {
        setting->branch = gort__ctx_branch(self->ctx, self->ctx_branch);
        gort__branch_pin(setting->branch);
    }
    return setting;
}

void gort__setting_free(struct setting *setting) {
    if (setting->branch) {
        gort__branch_unpin(setting->branch);
    }
    free(setting);
}

bool gort__setting_is_own(const struct setting *setting, const struct g *self) {
    return ctx_of(setting) == self->ctx && setting->priority == self->priority &&
           has_labels(self, setting);
}

void gort__setting_adopt(const struct setting *setting, struct g *self) {
    static const unsigned flags[] = {
        [PRIORITY_BACKGROUND] = GORT_BACKGROUND, [PRIORITY_URGENT] = GORT_URGENT};
    gort_ctx_swap(ctx_of(setting));
    if (setting->priority != self->priority) {
        gort_set_priority(flags[setting->priority]);
    }
    if (!has_labels(self, setting)) {
        gort__labels_copy(self, setting->labels);
    }
}
