/* group.c: goroutines that succeed or fail together: a context, a wait group and a semaphore. */
#include <stdlib.h>

#include "sched/goroutine/spawn.h"
#include "sync/launch.h"
#include "sync/waitgroup.h"

struct gort_group {
    struct spawn_options options; /* of the members that have no attributes */
    gort_ctx *ctx;
    gort_chan *places;      /* holds an empty element for each member; NULL if there is no limit */
    gort_waitgroup members; /* and callers waiting to add one, so that it is not freed under them */
    _Atomic int failure;
};

static void destroy(gort_group *g) {
    gort_chan_release(g->places);
    gort_ctx_release(g->ctx);
    free(g);
}

static void leave_place(void *group) {
    gort_group *g = group;
    if (g->places) {
        gort_chan_recv_until(g->places, NULL, GORT_NO_WAIT);
    }
    gort_waitgroup_done(&g->members);
}

static void begin_plain_member(struct g *self, struct spawn_options *options) {
    (void)self;
    gort_ctx_swap(CONTAINER_OF(options, gort_group, options)->ctx);
}

static void end_plain_member(struct g *self, struct spawn_options *options) {
    (void)self;
    leave_place(CONTAINER_OF(options, gort_group, options));
}

gort_group *gort_group_new(gort_ctx *parent, size_t limit) {
    gort_group *g = malloc(sizeof *g);
    if (!g) {
        return NULL;
    }
    bool limited = limit > 0 && limit <= UINT32_MAX; /* a wait group counts no higher anyway */
    *g = (gort_group){
        .options = {.begin = begin_plain_member, .end = end_plain_member},
        .ctx = gort_ctx_new(parent, GORT_FOREVER),
        .places = limited ? gort_chan_new(0, limit) : NULL,
    };
    if (!g->ctx || (limited && !g->places)) {
        destroy(g);
        return NULL;
    }
    return g;
}

gort_ctx *gort_group_ctx(gort_group *g) {
    return g->ctx;
}

static void note_result(gort_group *g, int result) {
    int none = 0;
    if (result != 0 && atomic_compare_exchange_strong(&g->failure, &none, result)) {
        gort_ctx_cancel(g->ctx);
    }
}

static void run_member(void *arg) {
    const struct supervisor *supervisor = gort__supervisor_of(gort__self());
    note_result(supervisor->owner, supervisor->member(arg));
}

static void run_plain_member(void *arg) {
    const struct newg *origin = &gort__self()->origin;
    note_result(CONTAINER_OF(origin->options, gort_group, options), origin->word.member(arg));
}

/* The caller's context matters only once there is a wait. */
static int take_place(gort_group *g, gort_time deadline) {
    char nothing = 0;
    int error = g->places ? gort_chan_send_until(g->places, &nothing, GORT_NO_WAIT) : 0;
    return error == -EAGAIN ? gort_chan_send_until(g->places, &nothing, deadline) : error;
}

static int start_member(gort_group *g, const gort_attr *attr, gort_group_fn fn, void *arg,
                        const void *spawn_pc) {
    if (!attr) {
        return gort__spawn_with_word(run_plain_member, arg, &g->options,
                                     (union spawn_word){.member = fn}, spawn_pc);
    }
    gort_attr own = *attr;
    own.ctx = own.ctx ? own.ctx : g->ctx;
    return gort__launch(&own, run_member, arg, (struct supervisor){leave_place, g, fn}, spawn_pc);
}

static int add_member(gort_group *g, const gort_attr *attr, gort_group_fn fn, void *arg,
                      gort_time deadline, const void *spawn_pc) {
    if (!fn || (attr && !gort__attr_is_valid(attr))) {
        return -EINVAL;
    }
    gort_waitgroup_add(&g->members, 1);
    int error = take_place(g, deadline);
    if (error) {
        gort_waitgroup_done(&g->members);
        return error;
    }
    /* A member that fails ends the context before it gives up its place. */
    error =
        g->places && gort_ctx_error(g->ctx) ? -ECANCELED : start_member(g, attr, fn, arg, spawn_pc);
    if (error) {
        leave_place(g);
    }
    return error;
}

int gort_group_go(gort_group *g, gort_group_fn fn, void *arg) {
    return add_member(g, NULL, fn, arg, GORT_FOREVER, __builtin_return_address(0));
}

int gort_group_go_with(gort_group *g, const gort_attr *attr, gort_group_fn fn, void *arg,
                       gort_time deadline) {
    return add_member(g, attr, fn, arg, deadline, __builtin_return_address(0));
}

int gort_group_wait_until(gort_group *g, gort_time deadline) {
    return gort__waitgroup_wait(&g->members, WAIT_GROUP, deadline.ns);
}

int gort_group_join(gort_group *g) {
    gort__waitgroup_wait(&g->members, WAIT_GROUP, NEVER);
    int failure = atomic_load(&g->failure);
    destroy(g);
    return failure;
}
