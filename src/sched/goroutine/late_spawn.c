/* late_spawn.c: while a list is not empty its timer is armed, or its P's owner is about to arm it.
 */
#include "sched/goroutine/late_spawn.h"

#include "sched/event/timer.h"
#include "sched/goroutine/spawn.h"
#include "sched/policy/late_spawn.h"

#define RETRY_WITHOUT_MEMORY (10 * MILLISECOND)

static void unlist_locked(struct late_spawns *late_spawns, struct late_spawn *late_spawn) {
    gort__list_remove(&late_spawns->list, &late_spawn->link);
    late_spawn->is_listed = false;
}

/* Once it is spawned it may be posted again, or freed. So it leaves the list first. */
static bool spawn_locked(struct g *self, struct late_spawns *late_spawns,
                         struct late_spawn *late_spawn) {
    unlist_locked(late_spawns, late_spawn);
    if (gort__spawn_inside(self, late_spawn->fn, late_spawn, late_spawn->spawn_pc) == 0) {
        return true;
    }
    gort__list_prepend(&late_spawns->list, &late_spawn->link);
    late_spawn->is_listed = true;
    return false;
}

/* Returns when to try again, or NEVER. */
static int64_t spawn_all(struct g *self, struct late_spawns *late_spawns) {
    bool has_memory = true;
    gort__lock(&late_spawns->lock, RANK_LATE_SPAWNS);
    while (has_memory && late_spawns->list.first) {
        has_memory = spawn_locked(self, late_spawns,
                                  CONTAINER_OF(late_spawns->list.first, struct late_spawn, link));
    }
    gort__unlock(&late_spawns->lock, RANK_LATE_SPAWNS);
    return has_memory ? NEVER : gort__os_now() + RETRY_WITHOUT_MEMORY;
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

int gort__late_spawn_post(struct g *self, struct late_spawn *late_spawn) {
    struct p *p = gort__p_of(self);
    late_spawn->home = p ? &p->late_spawns : NULL;
    if (!p) {
        return gort__spawn_inside(self, late_spawn->fn, late_spawn, late_spawn->spawn_pc);
    }
    gort__lock(&p->late_spawns.lock, RANK_LATE_SPAWNS);
    bool is_first = !p->late_spawns.list.first;
    gort__list_append(&p->late_spawns.list, &late_spawn->link);
    late_spawn->is_listed = true;
    gort__unlock(&p->late_spawns.lock, RANK_LATE_SPAWNS);
    if (is_first) {
        set_timer(p, gort__late_spawns_due_by(load_relaxed(&p->clock)));
    }
    return 0;
}

void gort__late_spawn_hurry(struct g *self, struct late_spawn *late_spawn) {
    struct late_spawns *home = late_spawn->home;
    if (home) {
        gort__lock(&home->lock, RANK_LATE_SPAWNS);
        if (late_spawn->is_listed) {
            spawn_locked(self, home, late_spawn);
        }
        gort__unlock(&home->lock, RANK_LATE_SPAWNS);
    }
}

bool gort__late_spawn_take_back(struct late_spawn *late_spawn) {
    struct late_spawns *home = late_spawn->home;
    if (!home) {
        return false;
    }
    gort__lock(&home->lock, RANK_LATE_SPAWNS);
    bool was_listed = late_spawn->is_listed;
    if (was_listed) {
        unlist_locked(home, late_spawn);
    }
    gort__unlock(&home->lock, RANK_LATE_SPAWNS);
    return was_listed;
}

void gort__late_spawns_start(struct g *self, struct p *p) {
    set_timer(p, spawn_all(self, &p->late_spawns));
}
