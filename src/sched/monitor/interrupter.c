/* interrupter.c: looks again and again at each thread whose call has been cancelled.
 *
 * No call outside the scope may see the signal, even as EINTR. So it is sent under the lock that
 * the thread takes on leaving. If one was sent, the thread then makes a system call of its own, on
 * the way out of which the kernel delivers whatever is pending. */
#include "sched/monitor/interrupter.h"

#include "base/race.h"
#include "os/blocked.h"
#include "sched/goroutine/signals.h"
#include "sched/state/sched.h"

/* A library that has just had an error often blocks again at once, so the next look comes soon. The
 * pause then grows by half each time that the thread is found computing or waiting for a lock. */
#define SHORTEST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE (10 * MILLISECOND)

/* A look and its signal take about 10 us, and the monitor has other duties. */
enum { LOOKS_PER_PASS = 32 };

static struct {
    struct lock lock;
    struct list calls; /* whichever was looked at last is at the back */
    /* The one that the monitor is reading about, without the lock. NULL if that has left since. */
    struct interruptible *in_hand;
    _Atomic int64_t due; /* no look is due before this. 0 if there are no calls */

    /* The monitor's. */
    bool probed, warned;
} interrupter;

void gort__interrupter_add(struct interruptible *call) {
    gort__lock(&interrupter.lock, RANK_M);
    call->signalled = false;
    call->look_at = 0;
    call->pause = SHORTEST_PAUSE;
    gort__list_prepend(&interrupter.calls, &call->link);
    store_relaxed(&interrupter.due, 1);
    gort__unlock(&interrupter.lock, RANK_M);
    /* Its exchange publishes `due` to the pass that it causes. */
    gort__note_wake(&gort__sched.monitor_note);
}

void gort__interrupter_remove(struct interruptible *call) {
    gort__lock(&interrupter.lock, RANK_M);
    gort__list_remove(&interrupter.calls, &call->link);
    if (interrupter.in_hand == call) {
        interrupter.in_hand = NULL;
    }
    bool signalled = call->signalled;
    gort__unlock(&interrupter.lock, RANK_M);
    store_relaxed(&call->aimed, false);
    if (signalled) {
        gort__os_thread_id();
    }
}

/* Moves it to the back. If none is due, returns NULL and notes when one will be. */
static struct interruptible *take_due_locked(int64_t now) {
    int64_t due = NEVER;
    for (struct link *link = interrupter.calls.first; link; link = link->next) {
        struct interruptible *call = CONTAINER_OF(link, struct interruptible, link);
        if (call->look_at <= now) {
            gort__list_remove(&interrupter.calls, link);
            gort__list_append(&interrupter.calls, link);
            return call;
        }
        due = gort__earlier(due, call->look_at);
    }
    store_relaxed(&interrupter.due, due == NEVER ? 0 : due);
    return NULL;
}

/* While the last target has not been taken, the signal is only sent again. */
static bool aim_locked(struct interruptible *call, const struct arch_call *target) {
    if (!load_acquire(&call->aimed)) {
        call->target = *target;
        store_release(&call->aimed, true);
    }
    call->signalled = true;
    return gort__signals_send_to(call->thread_id);
}

static int find_wait(int thread_id, struct arch_call *target) {
    /* The tool runs a handler late, and on a copy of the registers. */
    int error = __tsan_acquire ? -ENOTSUP : interrupter.probed ? 0 : gort__os_blocked_calls_probe();
    interrupter.probed = error == 0;
    return error ? error : gort__os_blocked_call(thread_id, target);
}

static const char *explain(int error) {
    switch (-error) {
    case ENOTSUP:
        return "the program runs under an emulator, Valgrind or ThreadSanitizer";
    case EBUSY:
        return "the handler of gort's signal has been replaced";
    case EMFILE:
    case ENFILE:
        return "no descriptor is free to read /proc with";
    case EACCES:
    case EPERM:
        return "/proc/self/task/*/syscall is closed to it, as when a process is not dumpable";
    default:
        return "/proc/self/task/*/syscall cannot be read";
    }
}

/* Returns false if no look was due. */
static bool look_at_one(int64_t now) {
    gort__lock(&interrupter.lock, RANK_M);
    struct interruptible *call = interrupter.in_hand = take_due_locked(now);
    int thread_id = call ? call->thread_id : 0;
    gort__unlock(&interrupter.lock, RANK_M);
    if (!call) {
        return false;
    }
    struct arch_call target;
    int found = find_wait(thread_id, &target);

    gort__lock(&interrupter.lock, RANK_M);
    bool is_still_there = interrupter.in_hand == call;
    if (is_still_there) {
        bool took_the_last = !load_relaxed(&call->aimed);
        if (found > 0 && !aim_locked(call, &target)) {
            found = -EBUSY;
        }
        call->pause = found > 0 && took_the_last
                          ? SHORTEST_PAUSE
                          : gort__earlier(call->pause + call->pause / 2, LONGEST_PAUSE);
        call->look_at = now + call->pause;
    }
    gort__unlock(&interrupter.lock, RANK_M);
    if (is_still_there && found < 0 && !interrupter.warned) {
        interrupter.warned = true;
        gort__warn("gort_call_cancellable cannot interrupt system calls: %s", explain(found));
    }
    return true;
}

static int64_t tick(struct g *self, int64_t now, bool idle) {
    (void)self, (void)idle;
    int64_t due = load_relaxed(&interrupter.due);
    if (due != 0 && due <= now) {
        for (int looks = 0; looks < LOOKS_PER_PASS && look_at_one(now); looks++) {
        }
        due = load_relaxed(&interrupter.due);
    }
    return due == 0 ? NEVER : due;
}

const struct service gort__interrupter_service = {.tick = tick};
