#include "sched/monitor/stall.h"

#include "sched/goroutine/signals.h"
#include "sched/proc/detached.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/proc/threads.h"
#include "sched/state/global.h"

#define LONG_CALL (10 * MILLISECOND)
/* How long a G that has used up a slice before may keep another lane waiting. */
#define SHORT_SLICE MILLISECOND
/* Between two looks at a thread that is about to block, or to finish its slice. */
#define SOON (100 * MICROSECOND)
/* In CPU time: several ticks of the slowest kernel clock. */
#define SIGNAL_PATIENCE (50 * MILLISECOND)

struct pass {
    int64_t now;
    bool has_idle_p;        /* which will take any work that waits */
    bool has_stranded_work; /* perhaps, on a P that is idle for want of a thread */
    bool is_crowded;        /* detached threads want more CPU time than there is */
    /* Globally, outside LANE_LONG, less the Ps that are making way for them. */
    uint64_t waiting_count;
    struct stall_report report;
    size_t retake_count;
    struct retake retakes[MOST_RETAKES];
};

/* Since when something outside LANE_LONG has waited for p, or will; or NEVER. */
static int64_t other_lanes_wait_from(const struct pass *pass, const struct p *p) {
    return pass->waiting_count > 0 || gort__p_has_work(p) ? 0 : gort__timers_next(&p->timers);
}

static bool work_waits(const struct pass *pass, const struct p *p) {
    return other_lanes_wait_from(pass, p) <= pass->now || gort__global_has_work() ||
           pass->has_stranded_work;
}

static void finish_retakes(struct pass *pass) {
    gort__retake(pass->retakes, pass->retake_count);
    for (size_t i = 0; i < pass->retake_count; i++) {
        struct p *p = pass->retakes[i].p;
        struct m *m = pass->retakes[i].from;
        if (!m) {
            pass->report.look_again = true;
            continue;
        }
        add_owned(&p->counters.handoffs, 1);
        gort__p_hand_off(p);
        if (!(atomic_load(&m->attention) & M_ANNOUNCED)) {
            gort__signals_arm(m);
        }
        pass->report.handed_off = true;
    }
    pass->retake_count = 0;
}

/* It is taken along with the others of this pass, since a barrier interrupts every busy CPU. */
static void take_p(struct pass *pass, struct p *p, bool detaches) {
    if (detaches) {
        gort__detached_prepare(pass->now);
    }
    pass->retakes[pass->retake_count++] = (struct retake){p, p->seen.switches, detaches, NULL};
    if (pass->retake_count == MOST_RETAKES) {
        finish_retakes(pass);
    }
}

/* ---- Blocked threads ---- */

static bool is_in_long_call(struct pass *pass, struct p *p, bool wanted) {
    uint64_t syscalls = load_relaxed(&p->syscalls);
    if (syscalls != p->seen.syscalls) {
        p->seen.syscalls = syscalls;
        p->seen.in_call_since = pass->now;
        pass->report.look_again |= wanted;
        return false;
    }
    return wanted || pass->now - p->seen.in_call_since >= LONG_CALL;
}

enum activity { THREAD_AT_WORK, THREAD_ASLEEP, THREAD_STARVED };

/* The CPU clock is cheap but cannot tell asleep from descheduled, so /proc has the last word. A
 * thread that keeps being found awake is asked about less and less often.
 *
 * Without /proc, using little CPU time counts as asleep, and not only using none: a loop of short
 * sleeps is seldom running at a tick of the kernel, so no signal would preempt it either. */
static enum activity activity_of(const struct pass *pass, struct sighting *seen, const struct m *m,
                                 bool wanted) {
    int64_t running = pass->now - seen->since;
    int64_t unchecked = pass->now - seen->checked;
    if ((!wanted && running < LONG_CALL) || unchecked < gort__earlier(running / 4, LONG_CALL / 2)) {
        return THREAD_AT_WORK;
    }
    int thread_id = load_relaxed(&m->thread_id);
    int64_t cpu_time = gort__os_thread_cpu_time(thread_id);
    int64_t used = seen->checked > 0 && cpu_time >= 0 ? cpu_time - seen->cpu_time : -1;
    seen->checked = pass->now;
    seen->cpu_time = cpu_time;
    if (used > unchecked - unchecked / 8) {
        return THREAD_AT_WORK;
    }
    int asleep = gort__os_thread_is_asleep(thread_id);
    if (asleep >= 0 ? asleep : (used >= 0 && used < unchecked / 8) || cpu_time < 0) {
        return THREAD_ASLEEP;
    }
    return used >= 0 && used < unchecked / 2 ? THREAD_STARVED : THREAD_AT_WORK;
}

/* Among detached threads a slice of CPU time can last many times as long, and one that also sleeps
 * is seldom caught at it. Short turns must not wait for that, if there is a thread for them. */
static bool starves_others_too(const struct pass *pass, const struct p *p) {
    return pass->is_crowded && !gort__threads_are_exhausted() &&
           (!gort__runq_is_empty(&p->runq) || gort__timers_next(&p->timers) <= pass->now ||
            gort__global_count(GLOBAL_READY) > 0 || gort__global_count(GLOBAL_LOCKED) > 0 ||
            gort__newq_global_count(NEWGS_CALLBACKS) > 0);
}

/* ---- Goroutines that compute ---- */

/* A slice is CPU time, or a throttled container would make every G a long one. The thread's clock
 * is first read a pass or two into the turn, which are taken to have been spent running. */
static int64_t rest_of_slice(const struct pass *pass, struct sighting *seen, const struct m *m) {
    int64_t running = pass->now - seen->since;
    int64_t cpu_time = running > 0 ? gort__os_thread_cpu_time(load_relaxed(&m->thread_id)) : -1;
    if (cpu_time >= 0 && seen->slice_began == 0) {
        seen->slice_began = cpu_time - gort__earlier(running, gort__options.slice_ns / 2);
    }
    return gort__options.slice_ns - (cpu_time < 0 ? running : cpu_time - seen->slice_began);
}

static int64_t slice_end(const struct pass *pass, struct p *p, const struct m *m) {
    int64_t rest = rest_of_slice(pass, &p->seen, m);
    /* A thread that is not being run must not keep the monitor busy. */
    int64_t full = rest <= 0 ? pass->now : pass->now + (rest > SOON ? rest : SOON);
    int64_t least = load_relaxed(&p->long_switch) == p->seen.switches
                        ? gort__earlier(full, p->seen.since + SHORT_SLICE)
                        : full;
    int64_t others = other_lanes_wait_from(pass, p);
    return gort__earlier(work_waits(pass, p) ? full : NEVER, others > least ? others : least);
}

static void warn_of_lost_signals(void) {
    static bool warned;
    if (!warned) {
        warned = true;
        gort__warn("long loops will run beyond the P count: either the program has replaced the "
                   "handler of signal %d (see GORT_PREEMPT_SIGNAL), or timer_create has failed, "
                   "as it does at RLIMIT_SIGPENDING",
                   gort__options.preempt_signal);
    }
}

/* The thread may have blocked it, be in one long system call, or run under ThreadSanitizer. */
static bool signal_is_lost(struct sighting *seen, struct m *m) {
    int64_t cpu_time = gort__os_thread_cpu_time(load_relaxed(&m->thread_id));
    uint32_t signals = load_relaxed(&m->signals);
    if (seen->cpu_time_when_signalled == 0 || signals != seen->signals) {
        seen->cpu_time_when_signalled = cpu_time;
        seen->signals = signals;
    }
    return cpu_time - seen->cpu_time_when_signalled > SIGNAL_PATIENCE;
}

static void ask_to_make_way(struct pass *pass, struct p *p, struct m *m) {
    bool has_asked = (atomic_load(&m->attention) & M_PREEMPT) &&
                     load_relaxed(&m->preempt_at) == p->seen.switches;
    store_relaxed(&m->preempt_at, p->seen.switches);
    atomic_fetch_or(&m->attention, M_PREEMPT);
    pass->waiting_count -= pass->waiting_count > 0;
    if (gort__p_state(p) == P_SYSCALL) {
        return;
    }
    bool armed = (has_asked && atomic_load(&m->timer_armed)) || gort__signals_arm(m);
    if (!has_asked && armed) {
        gort__sched_lock();
        gort__threads_want_spare_locked();
        gort__sched_unlock();
    }
    if (gort__options.async_preempt_off) {
        return;
    }
    if (!armed && load_relaxed(&m->thread_id) != 0) {
        warn_of_lost_signals();
    }
    if (!armed || (has_asked && signal_is_lost(&p->seen, m))) {
        take_p(pass, p, false);
    }
}

static void examine(struct pass *pass, struct p *p) {
    enum p_state state = gort__p_state(p);
    struct m *m = load_acquire(&p->m);
    if (!m) {
        return;
    }
    store_relaxed(&p->clock, pass->now);
    store_relaxed(&p->tick_at, 0);
    uint64_t switches = load_relaxed(&p->switches);
    bool is_new = switches != p->seen.switches;
    if (is_new) {
        p->seen = (struct sighting){switches, p->seen.syscalls, .since = pass->now};
    }
    if (load_relaxed(&m->g) == &m->g0) {
        return;
    }

    bool wanted = work_waits(pass, p);
    enum activity activity =
        state == P_SYSCALL ? (is_in_long_call(pass, p, wanted) ? THREAD_ASLEEP : THREAD_AT_WORK)
        : is_new || load_relaxed(&m->inside) ? THREAD_AT_WORK
                                             : activity_of(pass, &p->seen, m, wanted);
    if (activity == THREAD_ASLEEP || (activity == THREAD_STARVED && starves_others_too(pass, p))) {
        take_p(pass, p, activity == THREAD_ASLEEP && state != P_SYSCALL);
        return;
    }
    if (wanted && load_relaxed(&load_relaxed(&m->g)->keeps_blocking)) {
        int64_t pause = SOON + (pass->now - p->seen.since) / 4;
        pass->report.due = gort__earlier(pass->report.due, pass->now + pause);
    }
    if (pass->has_idle_p) {
        return;
    }
    int64_t end = slice_end(pass, p, m);
    if (end <= pass->now) {
        ask_to_make_way(pass, p, m);
    } else if (!is_new || load_relaxed(&p->long_switch) == switches) {
        pass->report.due = gort__earlier(pass->report.due, end);
    }
}

struct stall_report gort__relieve_stalls(int64_t now) {
    struct pass pass = {
        .now = now,
        .has_idle_p = load_relaxed(&gort__sched.idle_p_count) > 0 &&
                      !load_relaxed(&gort__sched.thread_wanted),
        .has_stranded_work = load_relaxed(&gort__sched.thread_wanted) && gort__any_work(0),
        .is_crowded = gort__detached_are_throttled() && !gort__options.async_preempt_off,
        .waiting_count = gort__global_count(GLOBAL_READY) + gort__global_count(GLOBAL_LOCKED) +
                         gort__global_count(GLOBAL_HEAVY) +
                         gort__newq_global_count(NEWGS_CALLBACKS) +
                         (gort__threads_can_spare(1) ? gort__newq_global_count(NEWGS_BACKLOG) : 0),
        .report.due = NEVER,
    };
    FOR_EACH_ACTIVE_P(p) {
        examine(&pass, p);
    }
    finish_retakes(&pass);
    return pass.report;
}
