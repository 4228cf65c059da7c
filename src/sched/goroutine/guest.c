/* guest.c: a plain thread's G lives in a thread-local, and sleeps on a futex. */
#include "sched/goroutine/guest.h"

#include "sched/proc/idle.h"
#include "sched/proc/world.h"
#include "sched/state/start.h"

/* A wait that may be part of a deadlock is reported as such only after this, so that the common
 * short one touches nothing shared. */
#define STUCK_AFTER (100 * MILLISECOND)

static THREAD_LOCAL struct guest guest;

struct g *gort__guest(void) {
    if (unlikely(!guest.g.tied)) {
        guest.g.tied = true;
        guest.g.priority = PRIORITY_NORMAL;
        store_relaxed(&guest.g.state, G_RUNNING);
    }
    return &guest.g;
}

struct g *gort__guest_enter(void) {
    gort__runtime_hold();
    return gort__guest();
}

void gort__guest_leave(void) {
    gort__runtime_let_go();
}

/* The monitor reports deadlocks, so there must be one, and it must look again. */
static void sleep_for_good(struct note *note) {
    gort__runtime_hold();
    gort__threads_ensure();
    atomic_fetch_add(&gort__sched.stuck_guest_count, 1);
    gort__sched_lock();
    gort__wake_monitor_locked();
    gort__sched_unlock();
    gort__runtime_let_go();
    gort__note_sleep(note, NEVER);
    atomic_fetch_sub(&gort__sched.stuck_guest_count, 1);
}

bool gort__guest_sleep(struct g *self, int64_t deadline) {
    gort__world_forbid_parking(self);
    gort__runtime_let_go();
    bool woken =
        gort__note_sleep(&guest.note, deadline != NEVER ? deadline : gort__os_now() + STUCK_AFTER);
    if (!woken && deadline == NEVER) {
        sleep_for_good(&guest.note);
        woken = true;
    }
    gort__runtime_hold();
    return woken;
}
