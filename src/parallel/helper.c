/* helper.c: spawning a helper, its life, and waiting for it. */
#include "parallel/helper.h"

#include "base/race.h"
#include "sched/goroutine/park.h"
#include "sched/goroutine/spawn.h"
#include "sched/policy/parallel.h"
#include "sched/state/held_locks.h"
#include "sync/waitgroup.h"

static void help(void *arg);

/* ---- Spawning ---- */

static int spawn_at(struct g *self, enum priority priority, struct forks *forks, const void *site) {
    static struct spawn_options named = {.name = "task"};
    uint8_t own = self->priority;
    self->priority = (uint8_t)priority;
    int error = gort__spawn(help, forks, &named, site);
    self->priority = own;
    return error;
}

bool gort__unlock_and_offer(struct forks *forks, struct g *self) {
    bool is_needed = !forks->has_helper && gort__forks_may_have_any_locked(forks);
    if (!is_needed) {
        gort__forks_unlock(forks, self);
        return true;
    }
    enum priority priority = forks->urgency;
    const void *site = forks->site;
    forks->has_helper = true;
    gort__forks_unlock(forks, self);
    atomic_fetch_add_explicit(&forks->references, 1, memory_order_relaxed);
    if (spawn_at(self, priority, forks, site) == 0) {
        return true;
    }
    gort__forks_lock(forks);
    forks->has_helper = false;
    gort__forks_unlock(forks, self);
    gort__forks_release(forks);
    return false;
}

/* ---- Helping ---- */

static void report(struct forks *forks, size_t place, enum way_out way_out,
                   struct task_panic *panic) {
    struct g *self = gort__forks_lock(forks);
    struct slot *slot = &forks->slots[place];
    gort__race_release(slot->task);
    slot->outcome.way_out = (uint8_t)way_out;
    slot->outcome.panic = panic;
    /* Release: hands the task's work to a joiner that has not parked. */
    store_release(&slot->outcome.is_known, true);
    struct g *joiner = place + 1 == load_relaxed(&forks->tail) ? forks->joiner : NULL;
    if (joiner) {
        forks->joiner = NULL;
    }
    gort__unlock(&forks->lock, RANK_WAITQ);
    if (joiner) {
        gort__ready(self, joiner);
    }
    gort__leave(self);
}

/* The forker may be waiting for something that the task will now never do. So the helper stays
 * until the join, where a dump or a report of deadlock will show it. */
static void report_panic(struct forks *forks, size_t place, struct task_panic *panic) {
    char start[128];
    gort__format(start, sizeof start, "%s", panic->message);
    gort_set_label("panic", start);
    panic->unread = (gort_waitgroup){0};
    gort_waitgroup_add(&panic->unread, 1);
    report(forks, place, OUT_BY_PANIC, panic);
    gort__waitgroup_wait(&panic->unread, WAIT_TASK, NEVER);
}

static void wake_more_ps(struct g *self) {
    gort__enter();
    int spinning = load_relaxed(&gort__sched.spinning_count);
    int count = gort__wakes_for_tasks(load_relaxed(&gort__sched.idle_p_count), spinning,
                                      gort__busy_p_count());
    if (count > 0 && gort__p_of(self) && !load_relaxed(&gort__sched.thread_wanted)) {
        gort__wake_ps(spinning, count);
    }
    gort__leave(self);
}

/* Under the lock, which it gives up meanwhile. Returns false if there was no task. */
static bool help_once(struct forks *forks, struct g *self) {
    size_t place;
    if (!gort__forks_take_locked(forks, &place)) {
        return false;
    }
    if (forks->emptied_at != 0) {
        forks->is_brisk = gort__helper_lingers(gort__os_now() - forks->emptied_at);
        forks->emptied_at = 0;
    }
    struct call call = forks->slots[place].call;
    gort__race_acquire(forks->slots[place].task);
    bool leaves_more = !forks->has_helper && gort__forks_may_have_any_locked(forks);
    gort__unlock_and_offer(forks, self);
    if (leaves_more) {
        wake_more_ps(self);
    }

    gort__fork_env_adopt(call.env, self);
    struct task_panic panic;
    gort__held_locks_add(forks, 1); /* a join waits for it as for the holder of a lock */
    enum way_out way_out =
        gort__call_stopping(OUT_BY_PANIC | OUT_BY_EXIT, call.fn, call.arg, panic.message);
    gort__held_locks_remove(forks, 1);
    gort__require_joined(self, "a task has returned without joining one that it forked");
    if (way_out == OUT_BY_PANIC) {
        report_panic(forks, place, &panic);
    } else {
        report(forks, place, way_out, NULL);
    }
    gort__checkpoint();
    gort__forks_lock(forks);
    return true;
}

static bool has_nothing_else_to_do(const struct g *self, int64_t now) {
    const struct p *p = gort__p_of(self);
    return p ? !gort__p_has_work(p) && gort__timers_next(&p->timers) > now : !self->m;
}

static void watch_for_tasks(const struct forks *forks, const struct g *self) {
    int64_t now = gort__os_now();
    size_t offers = load_relaxed(&forks->offers);
    for (int64_t until = now + LINGER_TIME; now < until && has_nothing_else_to_do(self, now);) {
        for (int64_t next = now + LINGER_PERIOD; (now = gort__os_now()) < next;) {
            gort__arch_pause();
        }
        size_t before = offers;
        offers = load_relaxed(&forks->offers);
        if (gort__is_worth_taking(gort__forks_shared(forks), offers != before)) {
            return;
        }
    }
}

/* Under the lock, which it gives up meanwhile. It stands in for the next helper, so that a fork
 * need wake nobody. Returns false if it is not to. */
static bool linger(struct forks *forks, struct g *self) {
    bool lingers = forks->is_brisk && !forks->has_helper && self->priority >= forks->urgency &&
                   gort__p_of(self);
    forks->is_brisk = false;
    forks->emptied_at = forks->emptied_at ? forks->emptied_at : gort__os_now();
    if (lingers) {
        forks->has_helper = true;
        gort__forks_unlock(forks, self);
        if (!has_nothing_else_to_do(self, 0)) {
            gort_yield(); /* most likely to a helper of its own, which has nothing to do */
        }
        watch_for_tasks(forks, self);
        gort__forks_lock(forks);
        forks->has_helper = false;
    }
    return lingers;
}

static void help(void *arg) {
    struct forks *forks = arg;
    struct g *self = gort__forks_lock(forks);
    forks->has_helper = false;
    while (help_once(forks, self) || linger(forks, self)) {
    }
    gort__forks_unlock(forks, self);
    gort__forks_release(forks);
}

/* ---- Waiting ---- */

static bool ends_soon(const struct g *self, const struct outcome *outcome) {
    int64_t until = 0;
    while (!load_acquire(&outcome->is_known)) {
        int64_t now = gort__os_now();
        until = until ? until : now + JOIN_PATIENCE;
        if (now >= until || !has_nothing_else_to_do(self, now)) {
            return false;
        }
        gort__arch_pause();
    }
    return true;
}

void gort__await_newest(struct forks *forks) {
    const struct outcome *outcome = &forks->slots[load_relaxed(&forks->tail) - 1].outcome;
    if (ends_soon(gort__self(), outcome)) {
        return;
    }
    struct g *self = gort__enter_parking();
    gort__lock(&forks->lock, RANK_WAITQ);
    bool waits = !load_relaxed(&outcome->is_known);
    if (waits) {
        gort__wait_begin(self, WAIT_TASK, 0, NEVER);
        forks->joiner = self;
    }
    gort__unlock(&forks->lock, RANK_WAITQ);
    if (waits) {
        _Atomic uint64_t *count = gort__lock_wait_begin(self, forks);
        gort__park(self, NEVER);
        gort__lock_wait_end(count);
    }
    gort__leave(self);
}
