/* timer.c: arming, disarming and firing the timers in a P's wheel.
 *
 * Waking a thread costs more than firing a timer. So after a firing there is a pause, until the
 * next multiple of TIMER_GRID, and the timers that were already armed wait to fire together at its
 * end. */
#include "sched/event/timer.h"

#include "base/random.h"
#include "sched/policy/numbers.h"

/* Bounds how long the lock is held, and leaves the woken Gs' stacks time to stay in the cache. */
enum { FIRE_BATCH = 64 };

/* A time that has already passed is moved to just after the last firing, or it could overtake those
 * that are due again and again. A timer that is armed to fire within the pause ends the pause. */
static void add_locked(struct timers *timers, struct wheel_entry *entry) {
    GORT_ASSERT(gort__lock_held(&timers->lock, RANK_TIMERS));
    entry->when = entry->when > timers->ran_at ? entry->when : timers->ran_at + 1;
    gort__wheel_add(&timers->wheel, entry);
    if (entry->when < timers->pause_end) {
        timers->pause_end = 0;
    }
}

static void publish_and_unlock(struct timers *timers) {
    int64_t next = gort__wheel_next(&timers->wheel);
    next = next < timers->pause_end ? timers->pause_end : next;
    store_relaxed(&timers->next, next == NEVER ? 0 : next);
    gort__unlock(&timers->lock, RANK_TIMERS);
}

void gort__timers_add(struct timers *timers, struct timer *timer, timer_fn fire, int64_t when) {
    timer->fire = fire;
    timer->entry.when = when;
    gort__lock(&timers->lock, RANK_TIMERS);
    store_relaxed(&timer->home, timers);
    add_locked(timers, &timer->entry);
    publish_and_unlock(timers);
}

SIM_REPLACES bool gort__timer_disarm(struct timer *timer) {
    /* Acquire: pairs with the end of a firing. */
    for (struct timers *home; (home = load_acquire(&timer->home));) {
        gort__racy();
        gort__lock(&home->lock, RANK_TIMERS);
        if (load_relaxed(&timer->home) == home) {
            gort__wheel_remove(&home->wheel, &timer->entry);
            store_relaxed(&timer->home, NULL);
            publish_and_unlock(home);
            return true;
        }
        gort__unlock(&home->lock, RANK_TIMERS);
    }
    return false;
}

void gort__timers_run(struct g *self, struct timers *timers, int64_t now, struct g_list *woken) {
    if (gort__timers_next(timers) > now) {
        return;
    }
    gort__lock(&timers->lock, RANK_TIMERS);
    timers->ran_at = now > timers->ran_at ? now : timers->ran_at;
    timers->pause_end = now - now % TIMER_GRID + TIMER_GRID;
    struct wheel_entry *entry;
    int fired = 0;
    for (; fired < FIRE_BATCH && (entry = gort__wheel_take_due(&timers->wheel, now)); fired++) {
        struct timer *timer = CONTAINER_OF(entry, struct timer, entry);
        entry->when = timer->fire(self, timer, woken);
        if (entry->when == NEVER) {
            store_release(&timer->home, NULL);
        } else {
            add_locked(timers, entry);
        }
    }
    if (fired == 0 || fired == FIRE_BATCH) {
        timers->pause_end = 0;
    }
    publish_and_unlock(timers);
}

void gort__timers_move(struct timers *to, struct timers *from) {
    gort__lock(&to->lock, RANK_TIMERS);
    gort__lock(&from->lock, RANK_TIMERS);
    for (struct wheel_entry *entry; (entry = gort__wheel_take_any(&from->wheel));) {
        store_relaxed(&CONTAINER_OF(entry, struct timer, entry)->home, to);
        add_locked(to, entry);
    }
    publish_and_unlock(from);
    publish_and_unlock(to);
}
