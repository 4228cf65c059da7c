/* cpu.c: the CPU profile.
 *
 * Each thread gets a timer on its own CPU clock, whose signal interrupts no system call. It is the
 * signal that preempts, since every M takes that one whatever the host has blocked. A timer that
 * counts the whole process would need no list of threads, but may signal one that is asleep.
 *
 * A thread of the profile's own looks for new threads, so the scheduler knows nothing of this.
 * Owner: that thread, while there is one. */
#include <stdlib.h>

#include "base/random.h"
#include "debug/profile/kind.h"
#include "os/tasks.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"

/* One tick of most kernels, which look at such timers no oftener. */
#define PERIOD (4 * MILLISECOND)
#define SEARCH_EVERY (10 * MILLISECOND)
/* Finding the host's threads takes /proc, and may have one part in this many of a processor. */
enum { CENSUS_THRIFT = 200 };

struct watched {
    int thread_id, timer;
};

static struct tally tally;
static _Atomic int64_t sampled_time;

static struct sampler {
    struct os_thread thread;
    struct note stop;
    int signo;
    int64_t cpu_time_at_start, census_at;
    struct watched *threads; /* in order of id */
    size_t count, capacity;
} sampler;

static int64_t process_cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return gort__os_nanoseconds(used);
}

/* In the signal handler. */
static void take_sample(const siginfo_t *info, const ucontext_t *context) {
    struct registers registers = gort__arch_registers_of_context(context);
    int64_t count = 1 + (int64_t)info->si_overrun;
    atomic_fetch_add(&sampled_time, count * PERIOD);
    gort__tally_add_stack(&tally, gort__self(), &registers, NULL, count, count * PERIOD);
}

/* Where the thread is in the list, or belongs. */
static size_t position_of(int thread_id) {
    size_t low = 0;
    for (size_t high = sampler.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sampler.threads[middle].thread_id < thread_id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool make_room(void) {
    if (sampler.count == sampler.capacity) {
        size_t capacity = 2 * sampler.capacity + 16;
        struct watched *threads = realloc(sampler.threads, capacity * sizeof *threads);
        if (!threads) {
            return false;
        }
        sampler.threads = threads;
        sampler.capacity = capacity;
    }
    return true;
}

/* A failure is tried again at the next search. */
static void watch(int thread_id) {
    size_t at = position_of(thread_id);
    if ((at < sampler.count && sampler.threads[at].thread_id == thread_id) || !make_room()) {
        return;
    }
    int timer = gort__os_cpu_timer_create(thread_id, sampler.signo, &gort__sampler);
    if (timer < 0) {
        return;
    }
    /* A random phase gives a thread that works for less than a period its fair chance. */
    gort__os_cpu_timer_repeat(timer, PERIOD / 16 * (1 + gort__thread_random_below(16)), PERIOD);
    struct watched *slot = &sampler.threads[at];
    memmove(slot + 1, slot, (sampler.count++ - at) * sizeof *slot);
    *slot = (struct watched){thread_id, timer};
}

/* One that is asleep may be in sigwait or ppoll, and block the signal at all other times. */
static void watch_if_willing(const struct os_task *task, void *arg) {
    (void)arg;
    if (!task->asleep && !(task->blocked_signals >> (sampler.signo - 1) & 1)) {
        watch(task->thread_id);
    }
}

static void unwatch(bool all) {
    size_t kept = 0;
    for (size_t i = 0; i < sampler.count; i++) {
        if (all || gort__os_thread_cpu_time(sampler.threads[i].thread_id) < 0) {
            gort__os_cpu_timer_delete(sampler.threads[i].timer);
        } else {
            sampler.threads[kept++] = sampler.threads[i];
        }
    }
    sampler.count = kept;
}

static void search(void) {
    sampler.signo = gort__signals_number();
    if (sampler.signo == 0) {
        unwatch(true);
        return;
    }
    FOR_EACH_M(m) {
        int thread_id = atomic_load(&m->thread_id);
        if (thread_id != 0) {
            watch(thread_id);
        }
    }
    if (gort__os_now() >= sampler.census_at) {
        int self = gort__os_thread_id();
        int64_t before = gort__os_thread_cpu_time(self);
        unwatch(false);
        gort__os_each_task(watch_if_willing, NULL);
        int64_t cost = gort__os_thread_cpu_time(self) - before;
        sampler.census_at = gort__os_now() + cost * CENSUS_THRIFT;
    }
}

static void *keep_searching(void *unused) {
    gort__os_thread_name("gort-profile");
    while (!gort__note_sleep(&sampler.stop, gort__os_now() + SEARCH_EVERY)) {
        search();
    }
    atomic_fetch_sub(&gort__sched.thread_count, 1);
    return unused;
}

static void unwatch_all(void) {
    unwatch(true);
    free(sampler.threads);
    sampler = (struct sampler){0};
}

static int start(void) {
    store_release(&gort__sampler, take_sample);
    atomic_store(&sampled_time, 0);
    sampler.cpu_time_at_start = process_cpu_time();
    search();
    /* A goroutine must remain stoppable here: it may wait for a lock that a stopped one holds. */
    int result = gort__os_thread_start(&sampler.thread, keep_searching, NULL,
                                       gort__current_m() ? gort__options.preempt_signal : 0);
    if (result != 0) {
        unwatch_all();
        return result;
    }
    atomic_fetch_add(&gort__sched.thread_count, 1);
    return 0;
}

/* Whatever no timer saw is shown as such, so that the total is the process's. */
static int stop(void) {
    gort__note_wake(&sampler.stop);
    gort__os_thread_join(&sampler.thread);
    int64_t unseen = process_cpu_time() - sampler.cpu_time_at_start - atomic_load(&sampled_time);
    unwatch_all();
    if (unseen >= PERIOD) {
        gort__tally_add(&tally, &(struct sample){.circumstances.state = "not sampled"},
                        unseen / PERIOD, unseen / PERIOD * PERIOD);
    }
    return 0;
}

const struct profile_kind gort__cpu_profile = {
    .name = "cpu",
    .count_title = "samples",
    .time_title = "cpu",
    .shows_runtime = true,
    .period = PERIOD,
    .tally = &tally,
    .start = start,
    .stop = stop,
};
