/* host.c: keeps the number of Ps in step with the CPUs, and reaps orphans in a container.
 *
 * The monitor is the one thread that no program pins, so its CPUs are those that the container
 * allows. The default number of Ps follows them, and a thread that has been confined for a moment
 * goes back to them.
 *
 * An idle runtime is not woken to look. It looks at its next pass, which gort_maxprocs asks for.
 *
 * In a container's first process the monitor also reaps orphans, and wakes for that while there is
 * any child: SIGCHLD is the program's. */
#include "sched/runtime/host.h"

#include <unistd.h>

#include "os/cpus.h"
#include "os/orphans.h"
#include "sched/goroutine/enter.h"
#include "sched/runtime/resize.h"
#include "sched/runtime/stopper.h"

/* As in Go. A look takes a few reads of small files. */
#define RECOUNT_INTERVAL SECOND
#define REAP_INTERVAL (100 * MILLISECOND)
enum { REAP_INTERVAL_PER_COST = 100 }; /* it may have to look at every process */

static _Atomic int64_t recount_at; /* NEVER once the program or its user has chosen a number */
static bool knows_monitor, is_first_process;
static int64_t reap_at;

static void start(void) {
    is_first_process = getpid() == 1;
    store_relaxed(&recount_at,
                  gort__options.maxprocs_is_default ? gort__os_now() + RECOUNT_INTERVAL : NEVER);
}

static void stop(void) {
    gort__os_affinity_set_model(0);
    knows_monitor = false;
}

static void meet_monitor(void) {
    knows_monitor = true;
    gort__os_affinity_set_model(gort__os_thread_id());
    if (gort__os_priority_was_refused()) {
        gort__warn("goroutines will run at the low priority of the thread that first used gort, "
                   "since RLIMIT_NICE forbids raising it; make the first call from another thread");
    }
}

static int64_t reap_orphans(int64_t now) {
    if (now < reap_at) {
        return reap_at;
    }
    int64_t used = gort__os_thread_cpu_time(gort__os_thread_id());
    bool has_children = gort__os_orphans_reap();
    used = gort__os_thread_cpu_time(gort__os_thread_id()) - used;
    reap_at = now + REAP_INTERVAL + REAP_INTERVAL_PER_COST * used;
    return has_children ? reap_at : NEVER;
}

static int64_t tick(struct g *self, int64_t now, bool idle) {
    (void)idle;
    if (!knows_monitor) {
        meet_monitor();
    }
    if (now >= load_relaxed(&recount_at)) {
        int cpus = gort__os_cpu_recount("");
        if (cpus > 0) {
            gort__procs_resize(self, cpus < MAX_PROCS ? cpus : MAX_PROCS);
        }
        store_relaxed(&recount_at, now + RECOUNT_INTERVAL);
    }
    return is_first_process ? reap_orphans(now) : NEVER;
}

const struct service gort__host_service = {.start = start, .stop = stop, .tick = tick};

SIM_REPLACES int gort_set_maxprocs(int n) {
    if (n < 1 || n > MAX_PROCS) {
        return -EINVAL;
    }
    gort__world_forbid_parking(gort__self());
    struct g *self = gort__world_acquire();
    int result = gort__proc_count();
    if (gort__procs_resize(self, n)) {
        store_relaxed(&recount_at, NEVER);
    } else {
        result = -ENOMEM;
    }
    gort__world_release();
    gort__leave(self);
    gort__checkpoint(); /* for a P */
    return result;
}

SIM_REPLACES int gort_maxprocs(void) {
    struct g *self = gort__enter();
    if (load_relaxed(&gort__sched.monitor_asleep) && gort__os_now() >= load_relaxed(&recount_at)) {
        gort__note_wake(&gort__sched.monitor_note);
    }
    int count = gort__proc_count();
    gort__leave(self);
    return count;
}
