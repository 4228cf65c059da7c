/* loop.c: gort_for and gort_reduce.
 *
 * Each worker has a range of items, and takes pieces from its front. The caller's begins as the
 * whole loop. A worker whose range is empty steals the back half of the largest. So every item that
 * has not begun can be stolen, whatever its owner is doing, and workers touch each other's memory
 * only to steal.
 *
 * In a reduction each stolen range has a value of its own. Those are listed in the order of their
 * items, and the caller merges them at the end. */
#include <stdlib.h>
#include <string.h>

#include "parallel/pace.h"
#include "parallel/team.h"
#include "sched/goroutine/enter.h"
#include "sched/policy/parallel.h"

struct part {
    struct part *following; /* under the lock of the worker that is folding into this one */
    void *value;
    OWN_CACHE_LINE char storage[];
};

struct range {
    struct worker worker;
    /* Under the lock. Thieves read the first two without it, to choose a victim. */
    _Atomic size_t next, end;
    struct part *part; /* NULL unless it is a reduction */
    struct lock lock;
};

struct loop {
    struct team team;
    size_t count;
    gort_range_fn body; /* or else: */
    gort_fold_fn fold;
    void *arg;
    size_t size;
    void *identity;
    struct part *first;
};

struct piece {
    size_t from, to;
};

static size_t items_left(const struct range *range) {
    size_t next = load_relaxed(&range->next);
    size_t end = load_relaxed(&range->end);
    return end > next ? end - next : 0;
}

static struct g *lock_range(struct range *range) {
    struct g *self = gort__enter();
    gort__lock(&range->lock, RANK_LEAF);
    return self;
}

static void unlock_range(struct range *range, struct g *self) {
    gort__unlock(&range->lock, RANK_LEAF);
    gort__leave(self);
}

/* ---- Stealing ---- */

static struct range *largest_range(struct loop *loop) {
    struct range *largest = NULL;
    size_t most = 0;
    for (struct worker *other = load_acquire(&loop->team.workers); other; other = other->older) {
        size_t left = items_left((struct range *)other);
        largest = left > most ? (struct range *)other : largest;
        most = left > most ? left : most;
    }
    return largest;
}

static bool steal_from(struct range *victim, struct range *own, struct part *part) {
    struct g *self = lock_range(victim);
    size_t end = load_relaxed(&victim->end);
    size_t from = end - gort__items_to_steal(items_left(victim));
    store_relaxed(&victim->end, from);
    if (part && from < end) {
        part->following = victim->part->following;
        victim->part->following = part;
    }
    gort__unlock(&victim->lock, RANK_LEAF);
    gort__lock(&own->lock, RANK_LEAF);
    store_relaxed(&own->next, from);
    store_relaxed(&own->end, end);
    own->part = part;
    unlock_range(own, self);
    return from < end;
}

static struct part *new_part(const struct loop *loop) {
    struct part *part = gort__alloc_lines(sizeof *part + loop->size);
    if (part) {
        part->value = memcpy(part->storage, loop->identity, loop->size);
    }
    return part;
}

/* Returns false if nothing is left. Without memory it leaves the items to their owners. */
static bool steal(struct loop *loop, struct range *own) {
    struct part *part = NULL;
    for (struct range *victim; (victim = largest_range(loop));) {
        if (loop->fold && !part && !(part = new_part(loop))) {
            return false;
        }
        if (steal_from(victim, own, part)) {
            return true;
        }
    }
    free(part);
    return false;
}

/* ---- Working ---- */

static struct piece take_piece(struct range *own, size_t most) {
    struct g *self = lock_range(own);
    size_t left = items_left(own);
    struct piece piece = {.from = load_relaxed(&own->next)};
    piece.to = piece.from + (left < most ? left : most);
    store_relaxed(&own->next, piece.to);
    unlock_range(own, self);
    return piece;
}

/* Returns false if the loop has failed. */
static bool do_range(struct loop *loop, struct range *own) {
    int64_t began = gort__os_now();
    for (size_t size = 1;;) {
        gort__between_pieces();
        struct piece piece = take_piece(own, size);
        if (piece.from == piece.to) {
            return true;
        }
        if (!gort__team_goes_on(&loop->team)) {
            return false;
        }
        int result = loop->fold ? loop->fold(piece.from, piece.to, own->part->value, loop->arg)
                                : loop->body(piece.from, piece.to, loop->arg);
        if (result != 0) {
            gort__team_note(&loop->team, result);
            return false;
        }
        int64_t now = gort__os_now();
        size = gort__next_piece(piece.to - piece.from, now - began, loop->count,
                                load_relaxed(&loop->team.size));
        began = now;
    }
}

static void work_on_loop(struct team *team, struct worker *self) {
    struct loop *loop = CONTAINER_OF(team, struct loop, team);
    struct range *own = (struct range *)self;
    while ((items_left(own) > 0 || steal(loop, own)) && do_range(loop, own)) {
    }
}

static void free_loop(struct loop *loop) {
    gort__team_free(&loop->team);
    for (struct part *part = loop->first ? loop->first->following : NULL; part;) {
        struct part *following = part->following;
        free(part);
        part = following;
    }
    free(loop->identity);
}

static int run_loop(struct loop *loop, struct range *whole) {
    struct team *team = &loop->team;
    team->work = work_on_loop;
    team->record_size = sizeof(struct range);
    team->procs = (size_t)gort_maxprocs();
    team->most = team->procs + EXTRA_WORKERS;
    /* A reduction that has no identity to copy is left to the caller. */
    team->most = loop->fold && !loop->identity ? 1
                 : loop->count < team->most    ? loop->count
                                               : team->most;
    store_relaxed(&whole->end, loop->count);
    whole->part = loop->first;
    return gort__team_goes_on(team) ? gort__team_run(team, &whole->worker) : -ECANCELED;
}

int gort_for(size_t count, gort_range_fn body, void *arg) {
    if (!body) {
        return -EINVAL;
    }
    OWN_CACHE_LINE struct range whole = {0};
    __attribute__((cleanup(free_loop))) OWN_CACHE_LINE struct loop loop = {
        .team.site = __builtin_return_address(0), .count = count, .body = body, .arg = arg};
    return run_loop(&loop, &whole);
}

int gort_reduce(size_t count, void *value, size_t size, gort_fold_fn fold, gort_merge_fn merge,
                void *arg) {
    if (!value || size == 0 || size > PTRDIFF_MAX || !fold || !merge) {
        return -EINVAL;
    }
    OWN_CACHE_LINE struct range whole = {0};
    struct part first = {.value = value};
    __attribute__((cleanup(free_loop))) OWN_CACHE_LINE struct loop loop = {
        .team.site = __builtin_return_address(0),
        .count = count,
        .fold = fold,
        .arg = arg,
        .size = size,
        .identity = malloc(size),
        .first = &first,
    };
    if (loop.identity) {
        memcpy(loop.identity, value, size);
    }
    int result = run_loop(&loop, &whole);
    for (const struct part *part = first.following; part; part = part->following) {
        merge(value, part->value, arg);
    }
    return result;
}
