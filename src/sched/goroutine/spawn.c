/* spawn.c: gort_go, and the other ways to make a goroutine.
 *
 * A spawn makes no stack. It reserves the address space for one, so that starting cannot fail
 * later, and queues a newg. spawn() is the usual way, to LANE_NEW of the caller's P. spawn_into()
 * is for callbacks and for callers with no P. */
#include "sched/goroutine/spawn.h"

#include "sched/proc/priority.h"
#include "sched/proc/ready.h"
#include "sched/state/cache.h"
#include "sched/state/latency.h"
#include "sched/state/span.h"
#include "sched/state/start.h"

enum { ID_BATCH = 1024 };

/* Ids start at 2, since 1 is the main goroutine's. */
static uint64_t issue_ids(uint64_t count) {
    return atomic_fetch_add(&gort__sched.issued_ids, count) + 2;
}

ALWAYS_INLINE uint64_t next_id(struct p *p) {
    if (unlikely(p->next_id == p->last_id)) {
        p->next_id = issue_ids(ID_BATCH);
        p->last_id = p->next_id + ID_BATCH;
    }
    return p->next_id++;
}

static NOINLINE int spawn_into(struct g *self, struct placing place, struct newg newg) {
    struct p *p = gort__p_of(self);
    if (p && !newg.options ? !gort__reservation_take(p, POOL_ORDINARY)
                           : gort__stack_reserve(gort__pool_for(newg.options), 1) == 0) {
        return -ENOMEM;
    }
    newg.id = p ? next_id(p) : issue_ids(1);
    newg.ready_at = gort__ready_time(p);
    newg.parent_id = self->origin.id;
    gort__life_note_spawn(self, p, &newg);
    gort__latency_begin_new(p, &newg);
    if (!gort__queue_newg(p, place, &newg)) {
        GORT_COUNT(self, spawns, UINT64_MAX); /* subtracts one */
        gort__stack_unreserve(gort__pool_for(newg.options), 1);
        return -ENOMEM;
    }
    return 0;
}

/* LANE_NEW has a fixed size. When it is full, its older half moves to the backlog. */
static NOINLINE bool make_room(struct lanes *lanes) {
    while (gort__newq_room(&lanes->newq) == 0) {
        if (!gort__lanes_half_to_backlog(lanes)) {
            return false;
        }
    }
    return true;
}

ALWAYS_INLINE int spawn(struct g *self, gort_fn fn, void *arg, struct spawn_options *options,
                        union spawn_word word, const void *spawn_pc) {
    struct p *p = gort__p_of(self);
    enum priority priority = self->priority;
    if (unlikely(options && options->priority_flags)) {
        priority = gort__priority_of_flags(options->priority_flags, priority);
    }
    if (unlikely(priority != PRIORITY_NORMAL)) {
        gort__priority_use(priority);
    }
    if (unlikely(!p)) {
        return spawn_into(
            self, (struct placing){priority, LANE_SUBMITTED},
            (struct newg){
                .fn = fn, .arg = arg, .options = options, .spawn_pc = spawn_pc, .word = word});
    }
    struct lanes *lanes = &p->lanes[priority];
    if (unlikely(gort__newq_room(&lanes->newq) == 0) && !make_room(lanes)) {
        return -ENOMEM;
    }
    unsigned cache = gort__cache_for(options);
    if (unlikely(cache == NO_CACHE ? gort__stack_reserve(gort__pool_for(options), 1) == 0
                                   : !gort__reservation_take(p, cache))) {
        return -ENOMEM;
    }
    struct newg *newg = gort__newq_vacancy(&lanes->newq);
    *newg = (struct newg){gort__ready_time(p), fn,  arg, options, spawn_pc, next_id(p),
                          self->origin.id,     word};
    gort__life_note_spawn(self, p, newg);
    gort__latency_begin_new(p, newg);
    gort__newq_publish(&lanes->newq);
    if (unlikely(lanes > p->span.lanes)) { /* it has a higher priority */
        gort__call_for_tick(p);
    }
    gort__offer_work();
    return 0;
}

ALWAYS_INLINE int spawn_from_outside(gort_fn fn, void *arg, struct spawn_options *options,
                                     union spawn_word word, const void *spawn_pc) {
    struct g *self = gort__enter();
    int error = likely(self->m) ? 0 : gort__threads_ensure();
    if (likely(!error)) {
        error = spawn(self, fn, arg, options, word, spawn_pc);
    }
    gort__leave(self);
    return error;
}

SIM_REPLACES int gort__spawn_inside(struct g *self, gort_fn fn, void *arg, const void *spawn_pc) {
    return spawn_into(self, (struct placing){PRIORITY_NORMAL, LANE_CALLBACK},
                      (struct newg){.fn = fn, .arg = arg, .spawn_pc = spawn_pc});
}

SIM_REPLACES int gort__spawn(gort_fn fn, void *arg, struct spawn_options *options,
                             const void *spawn_pc) {
    return spawn_from_outside(fn, arg, options, (union spawn_word){0}, spawn_pc);
}

SIM_REPLACES int gort__spawn_with_word(gort_fn fn, void *arg, struct spawn_options *options,
                                       union spawn_word word, const void *spawn_pc) {
    return spawn_from_outside(fn, arg, options, word, spawn_pc);
}

SIM_REPLACES int gort_go(gort_fn fn, void *arg) {
    return likely(fn) ? spawn_from_outside(fn, arg, NULL, (union spawn_word){0},
                                           __builtin_return_address(0))
                      : -EINVAL;
}
