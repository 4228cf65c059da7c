/* deadlock.c: the report is made only when it is certain.
 *
 * That takes three things at one moment: no timer and nothing queued; every goroutine parked, and
 * not for I/O; and every thread either the runtime's own or blocked in gort for good. They cannot
 * be read at one moment, and a wake-up on its way shows in none of them. So they are read between
 * two censuses of the kernel's threads. If both find every other thread asleep, having used the
 * same CPU time, then nothing ran in between, and nothing was about to.
 *
 * It is a deadlock too when every thread that the limit allows is locked to a parked goroutine. No
 * other goroutine can run then, so only the locked ones count.
 *
 * An idle process pays next to nothing. Whatever can complete a deadlock wakes the monitor, with
 * one exception, the exit of a plain thread. We poll only when that is all that is missing.
 *
 * Owner: the monitor. */
#include "debug/fatal/deadlock.h"

#include <unistd.h>

#include "base/race.h"
#include "debug/dump/guests.h"
#include "debug/dump/listing.h"
#include "debug/fatal/ending.h"
#include "os/tasks.h"
#include "sched/monitor/shortage.h"
#include "sched/proc/idle.h"

/* Looking at a million goroutines takes milliseconds, so short idle spells are left alone. */
#define IDLE_SPELL (100 * MILLISECOND)
#define POLL_INTERVAL (500 * MILLISECOND)

static struct watch {
    bool reported;
    const struct g *witness; /* the last goroutine found that could wake by itself */
    uint64_t switches;       /* of all Ps, when this idle spell began */
    int64_t look_at;         /* 0 if no look is planned */
    bool all_parked;         /* known for this idle spell */
    bool any_goroutine;
    bool out_of_threads;
} watch;

static bool has_work(void) {
    FOR_EACH_P(p) {
        if (gort__p_state(p) != P_IDLE || (gort__p_has_work(p) && !watch.out_of_threads)) {
            return true;
        }
    }
    return watch.out_of_threads && !gort__every_thread_is_locked();
}

static bool may_wake_by_itself(const struct g *g) {
    return gort__g_is_live(g) && (!watch.out_of_threads || g->tied) &&
           (gort__g_state(g) != G_WAITING || g->reason == WAIT_IO);
}

static bool all_are_parked(void) {
    watch.any_goroutine = false;
    struct stack_cursor cursor = {0};
    for (const struct g *g; (g = gort__g_next_live(&cursor));) {
        if (may_wake_by_itself(g)) {
            watch.witness = g;
            return false;
        }
        watch.any_goroutine = true;
    }
    return true;
}

/* The threads that will never wake a goroutine unprompted. ThreadSanitizer has one of its own. */
static int count_harmless_threads(void) {
    return atomic_load(&gort__sched.thread_count) + gort__sched.under_main +
           atomic_load(&gort__sched.stuck_guest_count) + (__tsan_acquire != NULL);
}

struct census {
    int own_id, threads, awake;
    int64_t cpu_time; /* of the others */
};

static void count_task(const struct os_task *task, void *arg) {
    struct census *census = arg;
    census->threads++;
    if (task->thread_id != census->own_id) {
        census->awake += !task->asleep;
        census->cpu_time += gort__os_thread_cpu_time(task->thread_id);
    }
}

static bool others_are_asleep(struct census *census) {
    *census = (struct census){.own_id = gort__os_thread_id()};
    return gort__os_each_task(count_task, census) == 0 && census->awake == 0;
}

static bool is_certain(void) {
    struct census before;
    struct census after;
    return others_are_asleep(&before) && before.threads == count_harmless_threads() &&
           !has_work() && gort__next_timer() == NEVER && all_are_parked() &&
           others_are_asleep(&after) && after.threads == before.threads &&
           after.cpu_time == before.cpu_time;
}

static void report_to_host(const char *message) {
    struct protection protection;
    gort__protection_begin(&protection, false);
    struct snapshot snapshot;
    gort__snapshot_open(&snapshot, &protection);
    gort__snapshot_add_all(&snapshot, NULL);
    gort__snapshot_add_guests(&snapshot);
    struct output out = {.protection = &protection, .never_waits = true};
    gort__print(&out, "%s\n", message);
    gort__listing_print(&out, &snapshot, LISTING_MAY_ALLOCATE);
    gort__snapshot_close(&snapshot);
    gort__protection_end(&protection);
}

static void report(void) {
    bool anybody = watch.any_goroutine || atomic_load(&gort__sched.stuck_guest_count) > 0;
    const char *message =
        watch.out_of_threads
            ? "fatal error: every thread that gort_set_max_threads allows is locked to a "
              "parked goroutine - deadlock!\n"
        : anybody ? "fatal error: all goroutines are asleep - deadlock!\n"
                  : "fatal error: no goroutines (main called gort_exit) - deadlock!\n";
    if (gort__sched.under_main) {
        gort__ending_report(&(struct ending){.kind = ENDING_DEADLOCK, .message = message});
        _exit(2);
    }
    if (anybody) {
        report_to_host(message);
    }
    watch.reported = true;
}

/* Returns when to look again, or 0. */
static int64_t look(int64_t now) {
    watch.all_parked = watch.all_parked || all_are_parked();
    if (!watch.all_parked) {
        return 0;
    }
    int threads = gort__os_task_count();
    if (threads == count_harmless_threads()) {
        if (!is_certain()) {
            return now + IDLE_SPELL;
        }
        report();
        return 0;
    }
    /* A host none of whose threads is waiting for gort is not hung, whatever its goroutines do. */
    bool somebody_waits = gort__sched.under_main || atomic_load(&gort__sched.stuck_guest_count) > 0;
    return somebody_waits && threads != -ENOENT ? now + POLL_INTERVAL : 0;
}

void gort__deadlock_start(void) {
    watch = (struct watch){0};
}

int64_t gort__deadlock_tick(int64_t now, bool idle) {
    watch.out_of_threads = !idle && gort__every_thread_is_locked();
    if (!idle && !watch.out_of_threads) {
        return NEVER;
    }
    if (watch.reported || (watch.witness && may_wake_by_itself(watch.witness))) {
        return NEVER;
    }
    int64_t timer = gort__next_timer();
    if (timer != NEVER) { /* it may wake nobody, or be stopped by a thread that then exits */
        return timer < NEVER - IDLE_SPELL ? (timer > now ? timer : now) + IDLE_SPELL : NEVER;
    }
    uint64_t switches = gort__switch_count();
    if (switches != watch.switches || watch.look_at == 0) {
        watch.all_parked &= switches == watch.switches;
        watch.switches = switches;
        watch.look_at = now + IDLE_SPELL;
    } else if (now >= watch.look_at) {
        watch.look_at = look(now);
    }
    return watch.look_at == 0 ? NEVER : watch.look_at;
}
