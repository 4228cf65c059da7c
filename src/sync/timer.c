/* timer.c: gort_timer. One that ticks is only a channel (chan.h). One that runs a function is in a
 * wheel, and counts the goroutines that it has started so that freeing it can wait for them. */
#include <stdlib.h>

#include "sched/goroutine/spawn.h"
#include "sched/state/start.h"
#include "sync/chan.h"
#include "sync/waitq.h"

struct gort_timer {
    gort_chan *chan; /* or else the rest */
    struct lock lock;
    _Atomic bool retired; /* it is being freed, so a function that still runs cannot arm it again */
    struct timer timer;
    gort_fn fn;
    void *arg;
    const void *spawn_pc;
    _Atomic uint64_t running;
    _Atomic(struct g *) freed_by; /* one of its own goroutines, which will finish the job */
};

static void destroy(gort_timer *t) {
    gort__race_acquire(&t->running);
    free(t);
    gort__count_object(-1);
}

static void finish_run(void *timer) {
    gort_timer *t = timer;
    if (load_relaxed(&t->freed_by) == gort__self()) {
        destroy(t);
        return;
    }
    gort__race_release(&t->running);
    struct g *self = gort__enter();
    atomic_fetch_sub(&t->running, 1);
    gort__waitq_wake_all(self, &t->running);
    gort__leave(self);
}

static void run_timer_function(void *timer) {
    gort_timer *t = timer;
    gort__race_acquire(t);
    GORT_DEFER(finish_run, t);
    t->fn(t->arg);
}

static int64_t fire(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)woken;
    gort_timer *t = CONTAINER_OF(timer, gort_timer, timer);
    atomic_fetch_add(&t->running, 1);
    int64_t retry_at = gort__spawn_or_retry_at(self, run_timer_function, t, t->spawn_pc);
    if (retry_at != NEVER) {
        atomic_fetch_sub(&t->running, 1);
    }
    return retry_at;
}

/* Returns whether it was set before. */
static bool set(gort_timer *t, int64_t when) {
    struct g *self = gort__enter();
    bool was_set;
    if (t->chan) {
        struct g_list woken = {0};
        was_set = gort__chan_set_tick(t->chan, when, &woken);
        gort__ready_all(self, &woken);
    } else {
        gort__race_release(t);
        gort__lock(&t->lock, RANK_SETTING);
        was_set = gort__timer_disarm(&t->timer);
        if (when != NEVER && !load_relaxed(&t->retired)) {
            gort__timer_arm(self, &t->timer, fire, when);
        }
        gort__unlock(&t->lock, RANK_SETTING);
    }
    gort__leave(self);
    return was_set;
}

/* A timer that is armed, however far off, is not one that is stopped. */
static int64_t time_after(gort_duration d) {
    return gort__earlier(gort_after(d > 0 ? d : 0).ns, NEVER - 1);
}

static gort_timer *start(gort_timer model, gort_duration first) {
    gort_timer *t = malloc(sizeof *t);
    if (!t) {
        gort_chan_release(model.chan);
        return NULL;
    }
    *t = model;
    gort__count_object(1);
    set(t, time_after(first));
    return t;
}

gort_timer *gort_timer_new(gort_duration first, gort_duration period) {
    gort_chan *ch = period < 0 ? NULL : gort_chan_new(sizeof(gort_time), 1);
    if (!ch) {
        return NULL;
    }
    ch->unusual = ch->is_timer = true;
    ch->tick = NEVER;
    ch->period = period;
    return start((gort_timer){.chan = ch}, first);
}

gort_timer *gort_timer_new_func(gort_duration first, gort_fn fn, void *arg) {
    if (!fn || (!gort__current_m() && gort__threads_ensure() != 0)) {
        return NULL;
    }
    return start((gort_timer){.fn = fn, .arg = arg, .spawn_pc = __builtin_return_address(0)},
                 first);
}

gort_chan *gort_timer_chan(gort_timer *t) {
    return t->chan;
}

bool gort_timer_stop(gort_timer *t) {
    return set(t, NEVER);
}

bool gort_timer_reset(gort_timer *t, gort_duration first) {
    return set(t, time_after(first));
}

/* Waits until no more than `own` of its goroutines remain. */
static void await_runs(gort_timer *t, uint64_t own) {
    struct g *self = gort__enter_parking();
    for (uint64_t running; (running = atomic_load(&t->running)) > own;) {
        gort__waitq_wait(self, &t->running, running, WAIT_CALLBACK, 0, NEVER);
    }
    gort__leave(self);
}

void gort_timer_free(gort_timer *t) {
    if (!t) {
        return;
    }
    struct g *self = gort__self();
    bool is_own_run = self->origin.fn == run_timer_function && self->origin.arg == t;
    /* Relaxed: a reset that takes the lock after set() sees it, and set() undoes an earlier one. */
    store_relaxed(&t->retired, true);
    set(t, NEVER);
    await_runs(t, is_own_run);
    gort_chan_release(t->chan);
    if (is_own_run) {
        store_relaxed(&t->freed_by, self);
    } else {
        destroy(t);
    }
}
