/* fork_env.c: copying a G's environment, and giving it to another. */
#include "parallel/fork_env.h"

#include <stdlib.h>

#include "sync/ctx_record.h"
#include "sync/labels.h"

static gort_ctx *ctx_of(const struct fork_env *env) {
    return env->branch ? env->branch->ctx : NULL;
}

static bool has_labels(const struct g *self, const struct fork_env *env) {
    const char *labels = gort__labels_of(self);
    return gort__labels_size(labels) == env->labels_size &&
           (!labels || memcmp(labels, env->labels, env->labels_size) == 0);
}

struct fork_env *gort__fork_env_new(const struct g *self) {
    const char *labels = gort__labels_of(self);
    size_t size = gort__labels_size(labels);
    struct fork_env *env = malloc(sizeof *env + size + 1);
    if (!env) {
        return NULL;
    }
    *env = (struct fork_env){.priority = self->priority, .labels_size = size};
    memcpy(env->labels, labels ? labels : "", size + 1);
    if (self->ctx) {
        env->branch = gort__ctx_branch(self->ctx, self->ctx_branch);
        gort__branch_pin(env->branch);
    }
    return env;
}

void gort__fork_env_free(struct fork_env *env) {
    if (env->branch) {
        gort__branch_unpin(env->branch);
    }
    free(env);
}

bool gort__fork_env_is_own(const struct fork_env *env, const struct g *self) {
    return ctx_of(env) == self->ctx && env->priority == self->priority && has_labels(self, env);
}

void gort__fork_env_adopt(const struct fork_env *env, struct g *self) {
    static const unsigned flags[] = {
        [PRIORITY_BACKGROUND] = GORT_BACKGROUND, [PRIORITY_URGENT] = GORT_URGENT};
    gort_ctx_swap(ctx_of(env));
    if (env->priority != self->priority) {
        gort_set_priority(flags[env->priority]);
    }
    if (!has_labels(self, env)) {
        gort__labels_copy(self, env->labels);
    }
}
