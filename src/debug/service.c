/* service.c: what the scheduler drives in this layer, apart from the tracer. */
#include "sched/state/service.h"

#include "base/race.h"
#include "base/stderr_queue.h"
#include "debug/dump/lockcycles.h"
#include "debug/dump/schedtrace.h"
#include "debug/fatal/crash.h"
#include "debug/fatal/deadlock.h"
#include "debug/unwind/protection.h"
#include "debug/unwind/tables.h"

/* Between tries at a standard error that is full. */
#define STDERR_INTERVAL (50 * MILLISECOND)

static int64_t drain_at;

static void start(void) {
    gort__crash_start();
    gort__deadlock_start();
    gort__lockcycles_start();
    gort__schedtrace_start();
}

static void stop(void) {
    gort__lockcycles_stop();
    gort__crash_stop();
    gort__protection_stop();
    gort__tables_forget();
    gort__stderr_queue_finish();
}

static int64_t drain_stderr(int64_t now) {
    if (now >= drain_at) {
        drain_at = gort__stderr_queue_drain() ? 0 : now + STDERR_INTERVAL;
    }
    return drain_at == 0 ? NEVER : drain_at;
}

static int64_t tick(struct g *self, int64_t now, bool idle) {
    (void)self;
    gort__crash_tick();
    /* These two read goroutines that are running, and allow for what they find being out of date.
     */
    gort__race_ignore_begin();
    int64_t next = gort__schedtrace_tick(now);
    next = gort__earlier(next, gort__lockcycles_tick(now));
    gort__race_ignore_end();
    next = gort__earlier(next, gort__deadlock_tick(now, idle));
    return gort__earlier(next, drain_stderr(now));
}

const struct service gort__debug_service = {.start = start, .stop = stop, .tick = tick};
