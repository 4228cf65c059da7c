/* runtime.c: starting the runtime on first use, and gort_runtime_stop.
 *
 * Starting makes no thread and no stack. Those come when something needs them.
 *
 * A plain thread counts itself among the holders and then reads the phase; a stop sets the phase
 * and then reads the count, all sequentially consistent. So either the thread waits for the stop to
 * be over, or the stop waits for the thread. The count is in stripes, which threads take in turn,
 * so that they do not all write one cache line. */
#include "sched/state/start.h"

#include <string.h>

#include "os/images.h"
#include "os/wait.h"
#include "sched/event/poller.h"
#include "sched/keep/keep.h"
#include "sched/proc/retake.h"
#include "sched/proc/world.h"
#include "sched/runtime/creator.h"
#include "sched/runtime/resize.h"
#include "sched/runtime/stats.h"
#include "sched/state/observe.h"
#include "sched/state/service.h"

#define LONGEST_STOP_POLL (2 * MILLISECOND)

_Static_assert(OPTIONS_MAX_PROCS == MAX_PROCS && OPTIONS_MIN_STACK == STACK_MIN_SIZE &&
                   OPTIONS_MAX_STACK == STACK_MAX_SIZE,
               "the settings must have the runtime's limits");

enum { STRIPE_COUNT = 128 };

enum phase { STOPPED, CHANGING, RUNNING, FORKED };

static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int phase;
static struct stripe { OWN_CACHE_LINE _Atomic int holder_count; } stripes[STRIPE_COUNT];
static THREAD_LOCAL struct stripe *own_stripe;
static THREAD_LOCAL int own_holds;

static void after_fork_in_child(void) {
    if (load_relaxed(&phase) != STOPPED) {
        store_relaxed(&phase, FORKED);
        gort__m = NULL;
    }
}

static void start(void) {
    static bool knows_of_forks;
    int errno_before = errno;
    atomic_store(&phase, CHANGING);
    knows_of_forks = knows_of_forks || pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
    gort__options_load();
    gort__os_images_start();
    gort__sanitizers_start();
    gort__retakes_start();
    gort__stacks_start(gort__options.stack_size, gort__options.guard_markers);
    gort__procs_start(gort__options.maxprocs);
    for (const struct service *const *service = gort__services; *service; service++) {
        if ((*service)->start) {
            (*service)->start();
        }
    }
    atomic_store(&phase, RUNNING);
    errno = errno_before;
}

static void refuse_if_forked(void) {
    if (load_relaxed(&phase) == FORKED) {
        gort__fatal("gort was called in the child of a fork, where only exec and _exit work");
    }
}

void gort__runtime_hold(void) {
    if (own_holds++ > 0) {
        return;
    }
    if (unlikely(!own_stripe)) {
        static _Atomic unsigned turn;
        own_stripe = &stripes[atomic_fetch_add(&turn, 1) % STRIPE_COUNT];
    }
    for (;;) {
        atomic_fetch_add(&own_stripe->holder_count, 1);
        if (likely(atomic_load(&phase) == RUNNING)) {
            return;
        }
        atomic_fetch_sub(&own_stripe->holder_count, 1);
        refuse_if_forked();
        pthread_mutex_lock(&changing);
        if (load_relaxed(&phase) == STOPPED) {
            start();
        }
        pthread_mutex_unlock(&changing);
    }
}

void gort__runtime_hold_until_joined(void) {
    own_holds++;
}

void gort__runtime_let_go(void) {
    if (--own_holds == 0) {
        atomic_fetch_sub(&own_stripe->holder_count, 1);
    }
}

static void stop_services(void) {
    const struct service *const *service = gort__services;
    while (*service) {
        service++;
    }
    while (service-- > gort__services) {
        if ((*service)->stop) {
            (*service)->stop();
        }
    }
}

static void forget_scheduler(void) {
    struct sched *sched = &gort__sched;
    /* Plain threads that are blocked in gort stay so, and keep their own count. */
    memset(sched, 0, offsetof(struct sched, stuck_guest_count));
}

static void tear_down(void) {
    for (const struct service *const *service = gort__services; *service; service++) {
        if ((*service)->prepare_to_stop) {
            (*service)->prepare_to_stop();
        }
    }
    gort__threads_stop();
    stop_services();
    gort__poller_stop();
    gort__procs_stop();
    gort__stacks_stop();
    gort__keep_forget();
    forget_scheduler();
}

/* Returns -ETIMEDOUT if goroutines remain. */
static int check_unused(void) {
    struct totals before = gort__totals();
    if (before.spawns != before.exits || gort__world_is_stopped()) {
        return -ETIMEDOUT;
    }
    /* A timer may have started a goroutine meanwhile, which may have freed that timer. */
    struct totals after = gort__totals();
    if (after.spawns != before.spawns) {
        return -ETIMEDOUT;
    }
    return before.objects != 0 || gort__sched.under_main ? -EBUSY : 0;
}

static void await_holders(void) {
    for (const struct stripe *stripe = stripes; stripe < stripes + STRIPE_COUNT; stripe++) {
        for (unsigned round = 0; atomic_load(&stripe->holder_count) > 0;) {
            gort__back_off(&round);
        }
    }
}

static int try_to_stop(void) {
    pthread_mutex_lock(&changing);
    int result = load_relaxed(&phase) == STOPPED ? 0 : check_unused();
    if (result == 0 && load_relaxed(&phase) == RUNNING) {
        atomic_store(&phase, CHANGING);
        await_holders();
        result = check_unused();
        if (result == 0) {
            tear_down();
        }
        atomic_store(&phase, result == 0 ? STOPPED : RUNNING);
    }
    pthread_mutex_unlock(&changing);
    return result;
}

SIM_REPLACES int gort_runtime_stop(gort_time deadline) {
    refuse_if_forked();
    if (gort__current_m()) {
        return -EDEADLK;
    }
    int errno_before = errno;
    int result;
    for (int64_t pause = 20 * MICROSECOND;
         (result = try_to_stop()) == -ETIMEDOUT && gort__os_now() < deadline.ns;) {
        gort__os_nap(pause);
        pause = gort__earlier(2 * pause, LONGEST_STOP_POLL);
    }
    errno = errno_before;
    return result;
}
