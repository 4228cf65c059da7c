#include "run.h"

#include "controls.h"
#include "discard.h"
#include "history.h"
#include "kernel.h"
#include "libc.h"
#include "network.h"
#include "order.h"
#include "os/tasks.h"
#include "report.h"
#include "signals.h"
#include "stalls.h"
#include "trace.h"

/* How long a run that is stuck gives a thread of the test's to show that it is the cause. */
#define THREAD_PATIENCE SECOND

static void begin(bool again) {
    struct sim *sim = &gort__sim;
    sim->run_number++;
    sim->random = sim->root = gort__sim_mix(gort__sim_mix(1, sim->seed), sim->seed);
    sim->test_random = gort__sim_mix(sim->random, 2);
    sim->maxprocs = sim->max_threads = sim->verdict = 0;
    sim->test_returned = false;
    sim->message[0] = '\0';
    gort__sim_steps_begin(again);
    gort__sim_history_begin();
    gort__sim_strategy_begin();
    gort__sim_order_begin();
    gort__sim_stalls_begin();
    gort__sim_controls_begin();
    gort__sim_libc_begin();
    gort__sim_clock_begin();
    gort__sim_hosts_begin();
    gort__sim_sockets_begin();
}

static void fail_as_stuck(void) {
    uint64_t count = gort__sim_tasks.live;
    /* Its first call into gort ends the process, with a better message than these. */
    bool has_new_thread = gort__os_task_count() > gort__sim.thread_count;
    const char *hint = has_new_thread ? " (threads that the test starts are not simulated)" : "";
    if (has_new_thread) {
        gort__os_nap(THREAD_PATIENCE);
    }
    if (gort__sim.test_returned) {
        gort__sim_fail(GORT_SIM_LEAK, "leak: the test has returned, and %lu %s can never go on%s",
                       count, count == 1 ? "goroutine" : "goroutines", hint);
    } else {
        gort__sim_fail(GORT_SIM_DEADLOCK, "deadlock: every goroutine is waiting for ever%s", hint);
    }
}

static void fail_as_endless(void) {
    gort__sim_fail(GORT_SIM_ENDLESS, "endless run: %s still going after %lu steps",
                   gort__sim.test_returned ? "the test has returned, but goroutines are" : "it is",
                   gort__sim.max_steps);
}

static void take_turns(void) {
    while (gort__sim.verdict == 0 && gort__sim_tasks.live > 0) {
        if (gort__sim_steps.count >= gort__sim.max_steps ||
            gort__sim_steps.count >= gort__sim.last_step) {
            fail_as_endless();
            return;
        }
        gort__sim_signals_relay();
        gort__sim_kernel_poll();
        gort__sim_clock_offer_due();
        struct actor *actor = gort__sim_choose(gort__sim_clock_sees_polling());
        if (actor) {
            actor->act(actor);
        } else if (!gort__sim_clock_jump()) {
            fail_as_stuck();
        }
    }
}

/* The clock's alarms lie in tasks and sockets, so it goes first. */
static void end(void) {
    gort__sim_trace_end_run();
    gort__sim_clock_end();
    gort__sim_discard_all();
    gort__sim_signals_end();
    gort__sim_kernel_end();
    gort__sim_network_end();
}

int gort__sim_run_seed(gort_fn test, void *arg, bool again) {
    begin(again);
    int error = gort__sim_tasks_begin(test, arg);
    if (error) {
        return error;
    }
    atomic_store(&gort__sim.running, true);
    take_turns();
    atomic_store(&gort__sim.running, false);
    gort__sim_steps_end();
    if (gort__sim.verdict != 0) {
        gort__sim_report_failure();
    }
    end();
    return gort__sim.verdict;
}
