/* verdict.c: decides whether a running goroutine keeps its P.
 *
 * A P is taken from a thread that is not using it, and a goroutine that is using one is asked for
 * it when its time is up. Apart from in long calls, neither is done unless other work waits. */
#include "sched/policy/verdict.h"

/* ---- What a thread is doing ---- */

/* A thread that keeps being found awake is asked about less and less often. */
bool gort__worth_probing(int64_t running, int64_t unchecked, bool work_waits) {
    return running > 0 && (work_waits || running >= LONG_CALL) &&
           unchecked >= gort__earlier(running / 4, LONG_CALL / 2);
}

bool gort__is_plainly_at_work(int64_t used, int64_t period) {
    return used > period - period / 8;
}

/* The CPU clock cannot tell asleep from descheduled, so the kernel has the last word. Without it,
 * using little CPU time counts as asleep, and not only using none: a loop of short sleeps is seldom
 * running at a tick of the kernel, so no signal would preempt it either. */
enum activity gort__activity(int64_t used, int64_t period, int asleep) {
    if (asleep >= 0 ? asleep : used >= 0 && used < period / 8) {
        return THREAD_ASLEEP;
    }
    return used >= 0 && used < period / 2 ? THREAD_STARVED : THREAD_AT_WORK;
}

/* ---- The verdict ---- */

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* A slice is CPU time, or a throttled container would make every turn a long one. A goroutine that
 * has used one up before has only a short one while a fresher goroutine waits, and so has any while
 * one of a higher priority does. */
static int64_t time_left(const struct situation *s, int64_t slice) {
    /* A thread that is not being run must not keep the monitor busy. */
    int64_t full = s->used >= slice ? 0 : later(slice - s->used, SOON);
    bool is_cut_short = s->higher_priority_waits || (LANE_BIT(s->place.lane) & LANES_PAST_SLICE);
    int64_t least = is_cut_short ? gort__earlier(full, SHORT_SLICE - s->age) : full;
    return gort__earlier(s->work_waits ? full : NEVER, later(s->fresh_work_in, least));
}

static enum action action_on_a_stalled_thread(const struct situation *s) {
    bool is_asleep = s->activity == THREAD_ASLEEP;
    if (s->in_call >= 0) {
        bool has_lasted = s->in_call >= (s->work_waits ? 1 : LONG_CALL);
        return has_lasted || is_asleep ? ACTION_TAKE : ACTION_LEAVE;
    }
    if (is_asleep) {
        return ACTION_DETACH;
    }
    /* Among detached threads a slice of CPU time can last many times as long. */
    bool starves_others =
        s->activity == THREAD_STARVED && s->is_overloaded && s->fresh_work_in <= 0;
    return starves_others ? ACTION_TAKE : ACTION_LEAVE;
}

struct ruling gort__verdict(const struct situation *s, int64_t slice) {
    enum action action = action_on_a_stalled_thread(s);
    if (action != ACTION_LEAVE) {
        return (struct ruling){action, NEVER};
    }
    /* One that may be blocking is looked at again soon. */
    int64_t again_in = !s->work_waits                  ? NEVER
                       : s->in_call >= 0               ? SHORTEST_SLEEP
                       : gort__turns_blocked(s->turns) ? SOON + s->running / 4
                                                       : NEVER;
    if (s->has_idle_p) {
        return (struct ruling){ACTION_LEAVE, again_in};
    }
    if (s->is_displaceable && s->higher_priority_waits && s->running > 0) {
        return (struct ruling){ACTION_DISPLACE, NEVER};
    }
    int64_t left = time_left(s, slice);
    /* Most turns that have only just been seen are over in microseconds. */
    bool is_watched =
        s->running > 0 || s->higher_priority_waits || (LANE_BIT(s->place.lane) & LANES_PAST_SLICE);
    return left <= 0
               ? (struct ruling){ACTION_ASK, again_in}
               : (struct ruling){ACTION_LEAVE, gort__earlier(again_in, is_watched ? left : NEVER)};
}

int64_t gort__monitor_sleep(int64_t last, bool handed_off, int64_t slice) {
    int64_t sleep = handed_off ? SHORTEST_SLEEP : last == 0 ? FIRST_SLEEP : last + last / 4;
    return gort__earlier(sleep, gort__earlier(LONGEST_SLEEP, slice / 2));
}
