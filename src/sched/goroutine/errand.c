/* errand.c: while a list is not empty its timer is armed, or its P's owner is about to arm it. */
#include "sched/goroutine/errand.h"

#include "sched/event/timer.h"
#include "sched/goroutine/spawn.h"
#include "sched/policy/errand.h"

#define RETRY_WITHOUT_MEMORY (10 * MILLISECOND)

static void unlist_locked(struct errands *errands, struct errand *errand) {
    gort__list_remove(&errands->list, &errand->link);
    errand->is_listed = false;
}

/* Once it is spawned it may be posted again, or freed. So it leaves the list first. */
static bool spawn_locked(struct g *self, struct errands *errands, struct errand *errand) {
    unlist_locked(errands, errand);
    if (gort__spawn_inside(self, errand->fn, errand, errand->spawn_pc) == 0) {
        return true;
    }
    gort__list_prepend(&errands->list, &errand->link);
    errand->is_listed = true;
    return false;
}

/* Returns when to try again, or NEVER. */
static int64_t spawn_all(struct g *self, struct errands *errands) {
    bool has_memory = true;
    gort__lock(&errands->lock, RANK_ERRANDS);
    while (has_memory && errands->list.first) {
        has_memory =
            spawn_locked(self, errands, CONTAINER_OF(errands->list.first, struct errand, link));
    }
    gort__unlock(&errands->lock, RANK_ERRANDS);
    return has_memory ? NEVER : gort__os_now() + RETRY_WITHOUT_MEMORY;
}

static int64_t expire(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)woken;
    return spawn_all(self, CONTAINER_OF(timer, struct errands, timer));
}

/* Nobody is told to watch the timer, which is seldom needed. If the turn goes on for long, the
 * monitor finds somebody. */
static void set_timer(struct p *p, int64_t when) {
    gort__timer_disarm(&p->errands.timer);
    if (when != NEVER) {
        gort__timers_add(&p->timers, &p->errands.timer, expire, when);
    }
}

int gort__errand_post(struct g *self, struct errand *errand) {
    struct p *p = gort__p_of(self);
    errand->home = p ? &p->errands : NULL;
    if (!p) {
        return gort__spawn_inside(self, errand->fn, errand, errand->spawn_pc);
    }
    gort__lock(&p->errands.lock, RANK_ERRANDS);
    bool is_first = !p->errands.list.first;
    gort__list_append(&p->errands.list, &errand->link);
    errand->is_listed = true;
    gort__unlock(&p->errands.lock, RANK_ERRANDS);
    if (is_first) {
        set_timer(p, gort__errands_due_by(load_relaxed(&p->clock)));
    }
    return 0;
}

void gort__errand_hurry(struct g *self, struct errand *errand) {
    struct errands *home = errand->home;
    if (home) {
        gort__lock(&home->lock, RANK_ERRANDS);
        if (errand->is_listed) {
            spawn_locked(self, home, errand);
        }
        gort__unlock(&home->lock, RANK_ERRANDS);
    }
}

bool gort__errand_take_back(struct errand *errand) {
    struct errands *home = errand->home;
    if (!home) {
        return false;
    }
    gort__lock(&home->lock, RANK_ERRANDS);
    bool was_listed = errand->is_listed;
    if (was_listed) {
        unlist_locked(home, errand);
    }
    gort__unlock(&home->lock, RANK_ERRANDS);
    return was_listed;
}

void gort__errands_start(struct g *self, struct p *p) {
    set_timer(p, spawn_all(self, &p->errands));
}
