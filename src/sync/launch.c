/* launch.c: gort_go_with and its relatives.
 *
 * One allocation holds all that such a goroutine needs, and is made before the spawn, which is the
 * last step that can fail. The goroutine frees it as it ends. */
#include "sync/launch.h"

#include <stdlib.h>
#include <string.h>

#include "sched/goroutine/enter.h"
#include "sched/goroutine/spawn.h"

struct launch {
    struct spawn_options options;
    struct supervisor supervisor;
    gort_ctx *ctx;                       /* a reference, or NULL */
    _Alignas(max_align_t) char copies[]; /* the name, and then the argument */
};

static struct launch *launch_of(struct spawn_options *options) {
    return CONTAINER_OF(options, struct launch, options);
}

const struct supervisor *gort__supervisor_of(const struct g *self) {
    return &launch_of(self->origin.options)->supervisor;
}

static void begin_under_ctx(struct g *self, struct spawn_options *options) {
    (void)self;
    gort_ctx_swap(launch_of(options)->ctx);
}

static void discard(struct launch *launch) {
    if (launch->ctx) {
        gort_ctx_release(launch->ctx);
    }
    free(launch);
}

/* The supervisor hears last, since it may then free whatever the goroutine was using. */
static void end(struct g *self, struct spawn_options *options) {
    (void)self;
    struct supervisor supervisor = launch_of(options)->supervisor;
    discard(launch_of(options));
    if (supervisor.ended) {
        supervisor.ended(supervisor.owner);
    }
}

static struct stack_pool *pool_for(size_t stack_limit) {
    struct g *self = gort__enter();
    struct stack_pool *pool =
        gort__stack_pool(stack_limit < STACK_MIN_SIZE ? STACK_MIN_SIZE : stack_limit);
    gort__leave(self);
    return pool;
}

/* The argument's type is unknown, but its alignment divides its address and is at most its size. */
static size_t alignment_of(const void *arg, size_t size) {
    size_t alignment = _Alignof(max_align_t);
    while (alignment <= size / 2 && (uintptr_t)arg % (2 * alignment) == 0) {
        alignment *= 2;
    }
    return alignment;
}

/* Inlined so that the common spawns, whose attributes are constant, pay only for what they use. */
ALWAYS_INLINE int launch_with(const gort_attr *attr, gort_fn fn, void *arg,
                              struct supervisor supervisor, const void *spawn_pc) {
    size_t name_size = attr->name ? strlen(attr->name) + 1 : 0;
    size_t alignment = attr->arg_size > 0 ? alignment_of(arg, attr->arg_size) : 1;
    size_t size = sizeof(struct launch) + name_size + (alignment - 1);
    if (__builtin_add_overflow(size, attr->arg_size, &size)) {
        return -ENOMEM;
    }
    struct launch *launch = malloc(size);
    if (unlikely(!launch)) {
        return -ENOMEM;
    }
    launch->options = (struct spawn_options){
        .begin = attr->ctx ? begin_under_ctx : NULL,
        .end = end,
        .name = attr->name ? memcpy(launch->copies, attr->name, name_size) : NULL,
        .pool = attr->stack_limit ? pool_for(attr->stack_limit) : NULL,
        .arg_size = attr->arg_size,
        .private_stack = attr->flags & GORT_PRIVATE_STACK,
        .priority_flags = attr->flags & (GORT_BACKGROUND | GORT_URGENT),
    };
    launch->supervisor = supervisor;
    launch->ctx = attr->ctx ? gort_ctx_retain(attr->ctx) : NULL;
    if (attr->arg_size > 0) {
        char *copy = launch->copies + name_size;
        arg = memcpy(copy + (-(uintptr_t)copy & (alignment - 1)), arg, attr->arg_size);
    }
    int error = gort__spawn(fn, arg, &launch->options, spawn_pc);
    if (unlikely(error)) {
        discard(launch);
    }
    return error;
}

bool gort__attr_is_valid(const gort_attr *attr) {
    uint64_t priority = attr->flags & ~(uint64_t)GORT_PRIVATE_STACK;
    return attr->stack_limit <= STACK_MAX_SIZE &&
           (priority == 0 || priority == GORT_BACKGROUND || priority == GORT_URGENT) &&
           (attr->reserved[0] | attr->reserved[1] | attr->reserved[2]) == 0;
}

int gort__launch(const gort_attr *attr, gort_fn fn, void *arg, struct supervisor supervisor,
                 const void *spawn_pc) {
    if (attr->arg_size > 0 && !arg) {
        return -EINVAL;
    }
    return launch_with(attr, fn, arg, supervisor, spawn_pc);
}

/* A million packed goroutines would each be a tenth larger with a record of their own. */
static bool is_only_private(const gort_attr *attr) {
    return attr->flags == GORT_PRIVATE_STACK && !attr->name && !attr->ctx &&
           attr->stack_limit == 0 && attr->arg_size == 0;
}

int gort_go_with(const gort_attr *attr, gort_fn fn, void *arg) {
    if (!fn || (attr && !gort__attr_is_valid(attr))) {
        return -EINVAL;
    }
    const void *spawn_pc = __builtin_return_address(0);
    static struct spawn_options only_private = {.private_stack = true};
    if (attr && is_only_private(attr)) {
        return gort__spawn(fn, arg, &only_private, spawn_pc);
    }
    return attr ? gort__launch(attr, fn, arg, (struct supervisor){0}, spawn_pc)
                : gort__spawn(fn, arg, NULL, spawn_pc);
}

int gort_go_copy(gort_fn fn, const void *arg, size_t size) {
    if (unlikely(!fn || (size > 0 && !arg))) {
        return -EINVAL;
    }
    return launch_with(&(gort_attr){.arg_size = size}, fn, (void *)arg, (struct supervisor){0},
                       __builtin_return_address(0));
}
