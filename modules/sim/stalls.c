#include "stalls.h"

#include "history.h"
#include "order.h"

/* The others may have to take very many steps to get through a long stall. It ends once they have
 * used this part of the run's, so that 8 stalls cannot make a run look endless. */
enum { SHARE_OF_STEPS = 16 };

/* A short one lasts from 100 µs, and a long one up to this many times the longest timer. */
enum { LEAST_BITS = 17, MOST_EXTRA_BITS = 8 };
#define LEAST_SCALE (4 * SECOND)
#define LONGEST_STALL (INT64_C(1) << 55) /* over a year */

static uint64_t last_step; /* of the stalls that are under way */

void gort__sim_stalls_begin(void) {
    last_step = UINT64_MAX;
}

/* Each power of two is as likely as the next. */
static int64_t draw_length(uint64_t *random, int least_bits, int most_bits) {
    int bits = least_bits + (int)gort__random_below(random, (uint32_t)(most_bits - least_bits + 1));
    int64_t scale = bits < 55 ? INT64_C(1) << bits : LONGEST_STALL;
    return scale / 2 + (int64_t)gort__sim_wide_below(random, (uint64_t)scale / 2);
}

/* Mostly to the moment of an alarm or just after it, since that is when something is decided. But
 * a lease may run out with no timer to mark it, so others have only the scale of the timers. */
static int64_t draw_end(uint64_t *random) {
    enum { NEXT_ALARM = 3, ANY_ALARM = 5, SHORT = 6, LONG = 8 };
    uint32_t kind = gort__random_below(random, LONG);
    int64_t alarm = kind < NEXT_ALARM  ? gort__sim_clock_next_alarm()
                    : kind < ANY_ALARM ? gort__sim_clock_any_alarm(gort__sim_wide_below(random, 0))
                                       : NEVER;
    if (alarm != NEVER) {
        alarm += gort__random_below(random, 2) * 100 * MICROSECOND;
        return gort__sim_after(alarm > gort__sim.now ? alarm - gort__sim.now : 0);
    }
    int64_t longest = gort__sim_clock_longest_alarm();
    int bits = 64 - __builtin_clzll((uint64_t)(longest > LEAST_SCALE ? longest : LEAST_SCALE));
    return gort__sim_after(kind < SHORT ? draw_length(random, LEAST_BITS, bits)
                                        : draw_length(random, bits + 1, bits + MOST_EXTRA_BITS));
}

static void end_stall(struct alarm *alarm) {
    struct task *task = CONTAINER_OF(alarm, struct task, stall);
    gort__sim_task_offer(task, task->actor.object);
}

static void prolong_stall(struct alarm *alarm) {
    struct task *task = CONTAINER_OF(alarm, struct task, stall);
    int64_t end = draw_end(&task->stall_random);
    gort__sim_history_add_at(task->step, "stalls for %s s",
                             gort__sim_seconds(end - gort__sim.now).text);
    gort__sim_alarm_set(alarm, end_stall, end);
}

/* Either every goroutine stands still, or this one does while the others go on. They first get a
 * moment in which to set the alarms that it may then miss. */
static void stall(struct task *task, uint64_t random) {
    gort__sim_task_step(task, "stalls", task->site);
    task->stall_random = gort__sim_mix(gort__sim.root, random);
    if (gort__random_below(&task->stall_random, 3) == 0) {
        int64_t end = draw_end(&task->stall_random);
        gort__sim_history_add("stalls for %s s, as do all",
                              gort__sim_seconds(end - gort__sim.now).text);
        gort__sim.now = end;
        end_stall(&task->stall);
    } else {
        gort__sim_alarm_set(&task->stall, prolong_stall, gort__sim_after(20 * MICROSECOND));
        if (last_step == UINT64_MAX) {
            last_step = gort__sim_steps.count + gort__sim.max_steps / SHARE_OF_STEPS;
        }
    }
}

static void cut_stalls_short(void) {
    last_step = UINT64_MAX;
    FOR_EACH_TASK(task) {
        if (task->stall.state != ALARM_OFF) {
            gort__sim_history_add("then the stall of g%u is cut short", task->actor.goroutine);
            gort__sim_alarm_cancel(&task->stall);
            end_stall(&task->stall);
        }
    }
}

bool gort__sim_stalls(struct task *task) {
    if (!(gort__sim.flags & GORT_SIM_STALLS)) {
        return false;
    }
    if (gort__sim_steps.count >= last_step) {
        cut_stalls_short();
    }
    struct spot spot = {{task->actor.goroutine, task->calls, task->turns_in_call}};
    uint64_t random = gort__sim_choice(CHOICE_STALL, spot, gort__sim_strategy_stall(&task->actor));
    gort__sim_chosen(CHOICE_STALL, spot, random);
    if (random) {
        stall(task, random);
    }
    return random != 0;
}
