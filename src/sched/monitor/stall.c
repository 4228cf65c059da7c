/* stall.c: preemption and retaking, as the monitor does them.
 *
 * A pass first surveys every P for work that is being kept waiting. Then examine() describes each
 * running turn to policy/verdict.h, and does as it says: leaves it, asks it to make way, or takes
 * its P. */
#include "sched/monitor/stall.h"

#include "sched/goroutine/signals.h"
#include "sched/proc/detached.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/proc/threads.h"
#include "sched/state/span.h"

struct pass {
    int64_t now;
    bool has_idle_p, has_displaceable_p, is_overloaded;
    uint32_t usable; /* the lanes that there is a thread for */

    /* Work that its own P is not getting to, which another would take if it were free. */
    bool any_is_delayed;
    /* How many Ps have such work in a preempting lane, by its priority, less the Ps that are making
     * way for it. */
    int delayed_ps[PRIORITY_COUNT];

    struct stall_report report;
    size_t retake_count;
    struct retake retakes[MOST_RETAKES];
};

/* ---- Finding out ---- */

static bool is_delayed(const struct pass *pass, const struct p *p, enum priority priority,
                       uint32_t set) {
    if (!(gort__p_lanes(p, priority) & set)) {
        return false;
    }
    enum lane oldest = gort__lanes_oldest(&p->lanes[priority], set);
    return gort__is_delayed(&(struct queue_sighting){
        .waited =
            oldest == LANE_NONE ? 0 : pass->now - gort__lane_since(&p->lanes[priority], oldest),
        .count = gort__p_queued(p, priority),
        .has_thread = gort__p_state(p) != P_IDLE,
        .has_switched = load_relaxed(&p->switches) != p->seen.switches,
        .could_displace = pass->has_displaceable_p && priority > PRIORITY_BACKGROUND});
}

static void survey(struct pass *pass, const struct p *p) {
    FOR_EACH_PRIORITY(priority) {
        pass->any_is_delayed |= is_delayed(pass, p, priority, pass->usable);
        uint32_t preempting = gort__preempting_lanes(
            priority, pass->has_displaceable_p ? PRIORITY_BACKGROUND : priority);
        pass->delayed_ps[priority] += is_delayed(pass, p, priority, pass->usable & preempting);
    }
}

/* Fills in what is waiting for this P. If it has a better claim, returns its entry in delayed_ps,
 * for the caller to lower if this P makes way. So no more Ps make way than there are delayed
 * ones. */
static int *describe_others(struct pass *pass, const struct p *p, struct situation *s) {
    int64_t timer = gort__timers_next(&p->timers);
    s->fresh_work_in = timer == NEVER ? NEVER : timer > pass->now ? timer - pass->now : 0;
    s->work_waits = s->fresh_work_in == 0 || pass->any_is_delayed || gort__p_has_work(p);
    s->higher_priority_waits = gort__timer_outranks(s->fresh_work_in, s->place.priority,
                                                    load_relaxed(&gort__sched.highest));
    FOR_EACH_PRIORITY(priority) {
        uint32_t preempting = gort__preempting_lanes(priority, s->place.priority) & pass->usable;
        if (preempting &&
            ((gort__p_lanes(p, priority) & preempting) || pass->delayed_ps[priority] > 0)) {
            s->fresh_work_in = 0;
            s->higher_priority_waits |= priority > s->place.priority;
            return &pass->delayed_ps[priority];
        }
    }
    return NULL;
}

/* The CPU clock is cheap, so the kernel is asked only if that leaves a doubt. */
static enum activity probe(const struct pass *pass, struct sighting *seen, int thread_id) {
    int64_t period = pass->now - seen->checked;
    int64_t cpu_time = gort__os_thread_cpu_time(thread_id);
    int64_t used = seen->checked > 0 && cpu_time >= 0 ? cpu_time - seen->cpu_time : -1;
    seen->checked = pass->now;
    seen->cpu_time = cpu_time;
    return gort__is_plainly_at_work(used, period)
               ? THREAD_AT_WORK
               : gort__activity(cpu_time < 0 ? 0 : used, period,
                                gort__os_thread_is_asleep(thread_id));
}

/* The thread's clock is first read a pass or two into the turn, which are taken to have been spent
 * running. */
static int64_t cpu_time_of_turn(struct sighting *seen, int thread_id, int64_t running) {
    int64_t cpu_time = running > 0 ? gort__os_thread_cpu_time(thread_id) : -1;
    if (cpu_time >= 0 && seen->slice_began == 0) {
        seen->slice_began = cpu_time - gort__earlier(running, gort__options.slice_ns / 2);
    }
    return cpu_time < 0 ? running : cpu_time - seen->slice_began;
}

static int64_t time_in_call(const struct pass *pass, struct p *p) {
    uint64_t syscalls = load_relaxed(&p->syscalls);
    if (syscalls != p->seen.syscalls || p->seen.in_call_since == 0) {
        p->seen.syscalls = syscalls;
        p->seen.in_call_since = pass->now;
    }
    return pass->now - p->seen.in_call_since;
}

static void describe_turn(const struct pass *pass, struct p *p, struct m *m, struct situation *s) {
    struct sighting *seen = &p->seen;
    int thread_id = load_relaxed(&m->thread_id);
    s->turns = load_relaxed(&load_relaxed(&m->g)->turns);
    s->is_displaceable = load_relaxed(&p->span.is_displaceable);
    s->running = pass->now - seen->since;
    s->age = pass->now - seen->turn_began;
    s->in_call = gort__p_state(p) == P_SYSCALL ? time_in_call(pass, p) : -1;
    if (s->in_call <= 0 && !load_relaxed(&m->inside) &&
        gort__worth_probing(s->running, pass->now - seen->checked, s->work_waits)) {
        s->activity = probe(pass, seen, thread_id);
    }
    s->used = pass->has_idle_p ? 0 : cpu_time_of_turn(seen, thread_id, s->running);
}

/* ---- Acting ---- */

static void finish_retakes(struct pass *pass) {
    gort__retake(pass->retakes, pass->retake_count);
    for (size_t i = 0; i < pass->retake_count; i++) {
        struct p *p = pass->retakes[i].p;
        struct m *m = pass->retakes[i].from;
        if (!m) {
            pass->report.look_again = true;
            continue;
        }
        add_owned(&p->counters.handoffs, pass->retakes[i].action != ACTION_DISPLACE);
        gort__p_hand_off(p);
        if (!(atomic_load(&m->attention) & M_ANNOUNCED)) {
            gort__signals_arm(m); /* to catch it if it computes without a P */
        }
        pass->report.handed_off = true;
    }
    pass->retake_count = 0;
}

/* It is taken along with the others of this pass, since a barrier interrupts every busy CPU. */
static void take_p(struct pass *pass, struct p *p, enum action action) {
    pass->retakes[pass->retake_count++] = (struct retake){p, p->seen.switches, action, NULL};
    if (pass->retake_count == MOST_RETAKES) {
        finish_retakes(pass);
    }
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

static bool signal_is_lost(struct sighting *seen, struct m *m) {
    int64_t cpu_time = gort__os_thread_cpu_time(load_relaxed(&m->thread_id));
    uint32_t signals = load_relaxed(&m->signals);
    if (seen->cpu_time_when_signalled == 0 || signals != seen->signals) {
        seen->cpu_time_when_signalled = cpu_time;
        seen->signals = signals;
    }
    return gort__signal_is_lost(cpu_time - seen->cpu_time_when_signalled);
}

/* Long turns fill the CPUs, so the monitor would often wait for a tick of the kernel. It does not
 * ask at its start, since a sandbox may forbid that to a program that never needs it. */
static void wake_promptly_from_now_on(void) {
    static THREAD_LOCAL bool has_done_so;
    if (!has_done_so) {
        has_done_so = true;
        gort__os_thread_prefer_prompt_wakes();
    }
}

static void ask_to_make_way(struct pass *pass, struct p *p, struct m *m) {
    bool has_asked = (atomic_load(&m->attention) & M_PREEMPT) &&
                     load_relaxed(&m->preempt_at) == p->seen.switches;
    store_relaxed(&m->preempt_at, p->seen.switches);
    atomic_fetch_or(&m->attention, M_PREEMPT);
    if (load_relaxed(&p->asked_at) == 0) {
        store_relaxed(&p->asked_at, pass->now);
    }
    if (gort__p_state(p) == P_SYSCALL) {
        return;
    }
    bool armed = (has_asked && atomic_load(&m->timer_armed)) || gort__signals_arm(m);
    if (!has_asked && armed) {
        wake_promptly_from_now_on();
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
        take_p(pass, p, ACTION_TAKE);
    }
}

static void examine(struct pass *pass, struct p *p) {
    struct m *m = load_acquire(&p->m);
    if (!m) {
        return;
    }
    gort__call_for_tick(p);
    uint64_t switches = load_relaxed(&p->switches);
    if (switches != p->seen.switches || p->seen.since == 0) {
        p->seen = (struct sighting){
            .switches = switches, .since = pass->now, .turn_began = load_relaxed(&p->clock)};
        if (load_relaxed(&p->asked_at) != 0) { /* other Ps read that line */
            store_relaxed(&p->asked_at, 0);
        }
    }
    store_relaxed(&p->clock, pass->now);
    if (load_relaxed(&m->g) == &m->g0) {
        return;
    }

    struct situation situation = {.place = gort__span_place(p),
                                  .has_idle_p = pass->has_idle_p,
                                  .is_overloaded = pass->is_overloaded};
    int *answered = describe_others(pass, p, &situation);
    describe_turn(pass, p, m, &situation);
    struct ruling verdict = gort__verdict(&situation, gort__options.slice_ns);
    if (verdict.action == ACTION_ASK) {
        ask_to_make_way(pass, p, m);
    } else if (verdict.action != ACTION_LEAVE) {
        take_p(pass, p, verdict.action);
    }
    if (answered && verdict.action != ACTION_LEAVE) {
        --*answered;
    }
    if (verdict.again_in <= SHORTEST_SLEEP && situation.in_call == 0) {
        pass->report.look_again = true;
    } else if (verdict.again_in != NEVER) {
        pass->report.due = gort__earlier(pass->report.due, pass->now + verdict.again_in);
    }
}

struct stall_report gort__relieve_stalls(int64_t now) {
    struct pass pass = {
        .now = now,
        .has_idle_p = load_relaxed(&gort__sched.idle_p_count) > 0 &&
                      !load_relaxed(&gort__sched.thread_wanted),
        .has_displaceable_p = load_relaxed(&gort__sched.displaceable_count) > 0,
        .is_overloaded = gort__detached_are_throttled() && !gort__options.async_preempt_off &&
                         !gort__threads_are_exhausted(),
        .usable = gort__threads_can_spare(1) ? ALL_LANES : ALL_LANES & ~LANES_STARTING,
        .report.due = NEVER,
    };
    FOR_EACH_ACTIVE_P(p) {
        survey(&pass, p);
    }
    FOR_EACH_ACTIVE_P(p) {
        examine(&pass, p);
    }
    finish_retakes(&pass);
    return pass.report;
}
