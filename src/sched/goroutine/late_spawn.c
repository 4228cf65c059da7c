/* late_spawn.c: each P's list of late spawns, and the timer that limits their wait.
 *
 * Invariant: while a list is not empty its timer is armed, or its P's owner is about to arm it. */
#include "sched/goroutine/late_spawn.h"

#include "sched/event/timer.h"
#include "sched/goroutine/spawn.h"
#include "sched/policy/spread.h"

static void unlist_locked(struct late_spawn *spawn) {
    GORT_ASSERT(gort__lock_held(&spawn->home->lock, RANK_LATE_SPAWNS));
    gort__list_remove(&spawn->home->list, &spawn->link);
    spawn->is_listed = false;
}

/* Once it is spawned it may be posted again, or freed, so it leaves the list first. Returns NEVER,
 * or when to try again if memory is short. */
static int64_t spawn_locked(struct g *self, struct late_spawn *spawn) {
    unlist_locked(spawn);
    int64_t retry_at = gort__spawn_or_retry_at(self, spawn->fn, spawn, spawn->spawn_pc);
    if (retry_at != NEVER) {
        gort__list_prepend(&spawn->home->list, &spawn->link);
        spawn->is_listed = true;
    }
    return retry_at;
}

/* Returns the same. */
static int64_t spawn_all(struct g *self, struct late_spawns *home) {
    int64_t retry_at = NEVER;
    gort__lock(&home->lock, RANK_LATE_SPAWNS);
    while (retry_at == NEVER && home->list.first) {
        retry_at = spawn_locked(self, CONTAINER_OF(home->list.first, struct late_spawn, link));
    }
    gort__unlock(&home->lock, RANK_LATE_SPAWNS);
    return retry_at;
}

static int64_t expire(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)woken;
    return spawn_all(self, CONTAINER_OF(timer, struct late_spawns, timer));
}

/* Nobody is told to watch the timer, which is seldom needed. If the turn goes on for long, the
 * monitor finds somebody. */
static void set_timer(struct p *p, int64_t when) {
    gort__timer_disarm(&p->late_spawns.timer);
    if (when != NEVER) {
        gort__timers_add(&p->timers, &p->late_spawns.timer, expire, when);
    }
}

int gort__late_spawn_post(struct g *self, struct late_spawn *spawn) {
    struct p *p = gort__p_of(self);
    spawn->home = p ? &p->late_spawns : NULL;
    if (!p) {
        return gort__spawn_inside(self, spawn->fn, spawn, spawn->spawn_pc);
    }
    gort__lock(&p->late_spawns.lock, RANK_LATE_SPAWNS);
    bool is_first = !p->late_spawns.list.first;
    gort__list_append(&p->late_spawns.list, &spawn->link);
    spawn->is_listed = true;
    gort__unlock(&p->late_spawns.lock, RANK_LATE_SPAWNS);
    if (is_first) {
        set_timer(p, gort__late_spawns_due_by(load_relaxed(&p->clock)));
    }
    return 0;
}

void gort__late_spawn_hurry(struct g *self, struct late_spawn *spawn) {
    struct late_spawns *home = spawn->home;
    if (home) {
        gort__lock(&home->lock, RANK_LATE_SPAWNS);
        if (spawn->is_listed) {
            spawn_locked(self, spawn);
        }
        gort__unlock(&home->lock, RANK_LATE_SPAWNS);
    }
}

bool gort__late_spawn_take_back(struct late_spawn *spawn) {
    struct late_spawns *home = spawn->home;
    if (!home) {
        return false;
    }
    gort__lock(&home->lock, RANK_LATE_SPAWNS);
    bool was_listed = spawn->is_listed;
    if (was_listed) {
        unlist_locked(spawn);
    }
    gort__unlock(&home->lock, RANK_LATE_SPAWNS);
    return was_listed;
}

void gort__late_spawns_start(struct g *self, struct p *p) {
    set_timer(p, spawn_all(self, &p->late_spawns));
}
