/* pipeline.c: gort_pipeline.
 *
 * Every worker does all three stages, so an item stays in one core's cache, and while nothing
 * waits there is no switch. A worker fills the next item of a ring, under a mutex, and works on it.
 * If that item is next in order, the worker passes it to the last stage, and then any that follow
 * and are ready. Otherwise it leaves it to whoever does that, and goes on to fill another. */
#include <stdlib.h>
#include <string.h>

#include "parallel/pace.h"
#include "parallel/team.h"
#include "sync/ctx_record.h"

struct pipeline {
    struct team team;
    gort_stage_fn first, middle, last;
    gort_fn drop;
    void *arg;
    size_t window, stride;
    char *memory, *items;
    bool *is_ready;       /* for each place in the ring; under `delivering` */
    struct branch *outer; /* of the caller's own context; pinned */

    OWN_CACHE_LINE gort_mutex filling;
    uint64_t filled;
    uint64_t room_until; /* it may fill this many without looking at `taken` */
    bool has_ended;

    OWN_CACHE_LINE gort_mutex delivering; /* not held during a stage */
    gort_cond has_room;
    uint64_t begun, taken; /* how many have entered the last stage, and left it */
};

static void *item_at(const struct pipeline *line, uint64_t number) {
    return line->items + number % line->window * line->stride;
}

/* ---- The stages ---- */

/* A failure cancels the context, and so ends the wait. */
static void await_room(struct pipeline *line) {
    gort_mutex_lock(&line->delivering);
    while (line->filled == line->taken + line->window &&
           gort_cond_wait(&line->has_room, &line->delivering, GORT_FOREVER) == 0) {
    }
    line->room_until = line->taken + line->window;
    gort_mutex_unlock(&line->delivering);
}

/* Returns false if there are no more. */
static bool fill(struct pipeline *line, uint64_t *number) {
    gort_mutex_lock(&line->filling);
    GORT_DEFER_UNLOCK(&line->filling);
    if (line->has_ended) {
        return false;
    }
    if (line->filled == line->room_until) {
        await_room(line);
    }
    line->has_ended = true; /* and stays so if the stage panics */
    if (!gort__team_goes_on(&line->team)) {
        return false;
    }
    int result = line->first(item_at(line, line->filled), line->arg);
    if (result != 0) {
        gort__team_note(&line->team, result == -EPIPE ? 0 : result);
        return false;
    }
    line->has_ended = false;
    *number = line->filled++;
    return true;
}

/* While an item is in the last stage it is still the next in order, and is not ready. So nobody
 * else enters that stage. */
static void deliver(struct pipeline *line, uint64_t number) {
    gort_mutex_lock(&line->delivering);
    line->is_ready[number % line->window] = true;
    while (line->is_ready[line->taken % line->window] && gort__team_goes_on(&line->team)) {
        uint64_t next = line->taken;
        line->is_ready[next % line->window] = false;
        line->begun = next + 1;
        gort_mutex_unlock(&line->delivering);
        gort__team_note(&line->team, line->last(item_at(line, next), line->arg));
        gort_mutex_lock(&line->delivering);
        line->taken = next + 1;
        gort_cond_signal(&line->has_room);
    }
    gort_mutex_unlock(&line->delivering);
}

static void work_on_pipeline(struct team *team, struct worker *self) {
    (void)self;
    struct pipeline *line = CONTAINER_OF(team, struct pipeline, team);
    for (uint64_t number; fill(line, &number); gort__between_pieces()) {
        if (gort__team_goes_on(team)) {
            gort__team_note(team, line->middle(item_at(line, number), line->arg));
            deliver(line, number);
        }
    }
}

/* ---- The whole ---- */

static void free_pipeline(struct pipeline *line) {
    if (line->team.ctx) {
        gort_ctx_swap(line->outer ? line->outer->ctx : NULL);
        gort_ctx_cancel(line->team.ctx);
        gort_ctx_release(line->team.ctx);
    }
    if (line->outer) {
        gort__branch_unpin(line->outer);
    }
    for (uint64_t number = line->begun; line->drop && number < line->filled; number++) {
        line->drop(item_at(line, number));
    }
    gort__team_free(&line->team);
    free(line->memory);
}

/* Items are whole cache lines, and calloc leaves the pages of a large ring untouched. */
static bool allocate(struct pipeline *line, size_t item_size) {
    enum { LINE = 64 };
    size_t size;
    if (item_size > PTRDIFF_MAX) {
        return false;
    }
    line->stride = (item_size + LINE - 1) / LINE * LINE;
    if (__builtin_mul_overflow(line->stride + sizeof(bool), line->window, &size) ||
        size > PTRDIFF_MAX || !(line->memory = calloc(1, size + LINE))) {
        return false;
    }
    line->items = line->memory + -(uintptr_t)line->memory % LINE;
    line->is_ready = (bool *)(line->items + line->stride * line->window);
    return true;
}

int gort_pipeline(size_t item_size, size_t window, gort_stage_fn first, gort_stage_fn middle,
                  gort_stage_fn last, gort_fn drop, void *arg) {
    if (item_size == 0 || window == 0 || !first || !middle || !last) {
        return -EINVAL;
    }
    __attribute__((cleanup(free_pipeline))) struct pipeline line = {
        .team = {.work = work_on_pipeline,
                 .record_size = sizeof(struct worker),
                 .most = window,
                 .procs = (size_t)gort_maxprocs(),
                 .site = __builtin_return_address(0)},
        .first = first,
        .middle = middle,
        .last = last,
        .drop = drop,
        .arg = arg,
        .window = window,
    };
    if (!allocate(&line, item_size) ||
        !(line.team.ctx = gort_ctx_new(gort_ctx_current(), GORT_FOREVER))) {
        return -ENOMEM;
    }
    line.outer = gort__ctx_move(gort__self(), line.team.ctx);
    struct worker own = {0};
    return gort__team_run(&line.team, &own);
}
