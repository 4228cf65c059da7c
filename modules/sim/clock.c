/* clock.c: time passes in three ways. It jumps when nobody can act, it may stall under
 * GORT_SIM_STALLS, and it creeps with every step, or else a loop that polls would never see a
 * timer.
 *
 * The creep is far less than a real call takes, so it makes no timeout expire that would not in
 * reality. That is too slow for a loop that polls for a minute. So once a quarter of the run's
 * steps have gone by with no progress, the clock hurries to each next alarm.
 *
 * Invariant: an alarm that is set and cancelled within one step, as around a line of a log, leaves
 *            no trace. So nothing depends on how the heap is laid out. */
#include "clock.h"

#include "order.h"
#include "sched/proc/ready.h"
#include "sched/proc/watch.h"
#include "steps.h"

/* Alarms this close are due together. They differ only by the creep between setting them. */
#define INSTANT INT64_C(900)
/* An alarm after this, a century and a half away, never rings. */
#define END_OF_TIME (INT64_C(1) << 62)
#define YIELD_TIME MICROSECOND

enum {
    /* Steps without progress after which each takes at least POLL_TIME nanoseconds. */
    POLLING_AFTER = 4096,
    POLL_TIME = 256,
    YIELD_WEIGHT = 4,       /* a yield is better evidence of polling than another step is */
    DOUBLING_PERIOD = 32,   /* of the creep, when hurrying */
    LONGEST_LEAP_BITS = 24, /* which is four seconds a step */
    RESPITE = 256,          /* steps at the usual pace, for whoever an alarm has woken */
};

static struct {
    struct alarm **heap; /* the earliest first */
    uint32_t count, capacity;
    uint32_t due_count;
    int64_t due_since;
    uint64_t serial;
    int64_t longest_fired;

    int64_t creep;
    uint64_t idle_steps, hurry_after;
} timeline;

int64_t gort__sim_after(int64_t duration) {
    return duration > END_OF_TIME - gort__sim.now ? END_OF_TIME : gort__sim.now + duration;
}

/* ---- The heap ---- */

static void place(struct alarm *alarm, uint32_t slot) {
    timeline.heap[slot] = alarm;
    alarm->slot = slot;
}

static bool precedes(const struct alarm *a, const struct alarm *b) {
    return a->when < b->when || (a->when == b->when && a->serial < b->serial);
}

static void settle(struct alarm *alarm, uint32_t slot) {
    struct alarm **heap = timeline.heap;
    for (; slot > 0 && precedes(alarm, heap[(slot - 1) / 2]); slot = (slot - 1) / 2) {
        place(heap[(slot - 1) / 2], slot);
    }
    for (uint32_t child; (child = 2 * slot + 1) < timeline.count; slot = child) {
        child += child + 1 < timeline.count && precedes(heap[child + 1], heap[child]);
        if (precedes(alarm, heap[child])) {
            break;
        }
        place(heap[child], slot);
    }
    place(alarm, slot);
}

static int64_t time_of(uint32_t slot) {
    return slot < timeline.count && timeline.heap[slot]->when < END_OF_TIME
               ? timeline.heap[slot]->when
               : NEVER;
}

/* ---- Alarms ---- */

static void ring(struct actor *actor) {
    struct alarm *alarm = CONTAINER_OF(actor, struct alarm, actor);
    alarm->state = ALARM_OFF;
    timeline.due_count--;
    if (timeline.idle_steps > timeline.hurry_after) {
        timeline.idle_steps = timeline.hurry_after;
    }
    alarm->ring(alarm);
}

void gort__sim_alarm_set(struct alarm *alarm, void (*fn)(struct alarm *alarm), int64_t when) {
    if (timeline.count == timeline.capacity) {
        timeline.capacity = 2 * timeline.capacity + 64;
        timeline.heap =
            gort__sim_allocate(timeline.heap, timeline.capacity * sizeof *timeline.heap);
    }
    *alarm = (struct alarm){.actor.act = ring,
                            .ring = fn,
                            .when = when > gort__sim.now ? when : gort__sim.now,
                            .serial = timeline.serial++,
                            .state = ALARM_SET};
    settle(alarm, timeline.count++);
}

void gort__sim_alarm_cancel(struct alarm *alarm) {
    if (alarm->state == ALARM_DUE) {
        gort__sim_withdraw(&alarm->actor);
        timeline.due_count--;
    } else if (alarm->state == ALARM_SET && alarm->slot != --timeline.count) {
        settle(timeline.heap[timeline.count], alarm->slot);
    }
    alarm->state = ALARM_OFF;
}

/* One instant's alarms all ring before the next one's, however late they are. */
void gort__sim_clock_offer_due(void) {
    while (time_of(0) <= (timeline.due_count ? timeline.due_since + INSTANT : gort__sim.now)) {
        struct alarm *alarm = timeline.heap[0];
        gort__sim_alarm_cancel(alarm);
        alarm->state = ALARM_DUE;
        if (timeline.due_count++ == 0) {
            timeline.due_since = alarm->when;
        }
        gort__sim.now = alarm->when > gort__sim.now ? alarm->when : gort__sim.now;
        gort__sim_offer(&alarm->actor, (uintptr_t)alarm->ring, OBJECT_NONE);
    }
}

/* ---- The passing of time ---- */

bool gort__sim_clock_jump(void) {
    if (time_of(0) == NEVER) {
        return false;
    }
    gort__sim.now = time_of(0);
    return true;
}

int64_t gort__sim_clock_next_alarm(void) {
    return time_of(0);
}

int64_t gort__sim_clock_any_alarm(uint64_t random) {
    int64_t chosen = NEVER;
    uint64_t highest = 0;
    for (uint32_t slot = 0; slot < timeline.count; slot++) {
        uint64_t rank = gort__sim_mix(gort__sim_mix(random, (uint64_t)time_of(slot)), 0);
        if (time_of(slot) != NEVER && rank >= highest) {
            highest = rank;
            chosen = time_of(slot);
        }
    }
    return chosen;
}

bool gort__sim_clock_sees_polling(void) {
    return timeline.idle_steps >= POLLING_AFTER || timeline.idle_steps >= timeline.hurry_after;
}

void gort__sim_clock_creep(void) {
    int64_t creep = ++timeline.idle_steps < POLLING_AFTER ? timeline.creep : POLL_TIME;
    int64_t now = gort__sim_after(creep);
    if (timeline.idle_steps > timeline.hurry_after + RESPITE && timeline.due_count == 0) {
        uint64_t doublings =
            (timeline.idle_steps - timeline.hurry_after - RESPITE) / DOUBLING_PERIOD;
        int64_t leap = (int64_t)POLL_TIME << gort__earlier((int64_t)doublings, LONGEST_LEAP_BITS);
        int64_t hurried = gort__earlier(gort__sim_after(leap), time_of(0));
        now = hurried > now ? hurried : now;
    }
    gort__sim.now = now;
}

void gort__sim_clock_note_yield(void) {
    timeline.idle_steps += YIELD_WEIGHT - 1;
    gort__sim.now = gort__sim_after(YIELD_TIME);
}

void gort__sim_clock_note_progress(void) {
    timeline.idle_steps = 0;
}

/* ---- The core's timers. While one is armed, it holds the address of one of these. ---- */

struct armed {
    struct link link;
    struct alarm alarm;
    struct timer *timer;
    timer_fn fire;
    int64_t length;
    int host;
};

static struct list all_armed;

typedef struct armed *__attribute__((may_alias)) armed_address;

bool gort__timer_disarm(struct timer *timer) {
    struct armed *armed = *(armed_address *)timer;
    if (armed) {
        *(armed_address *)timer = NULL;
        gort__sim_alarm_cancel(&armed->alarm);
        gort__list_remove(&all_armed, &armed->link);
        gort__sim_free(armed);
    }
    return armed != NULL;
}

static void fire_timer(struct alarm *alarm) {
    struct armed *armed = CONTAINER_OF(alarm, struct armed, alarm);
    struct g *loop = &gort__current_m()->g0;
    struct g_list woken = {0};
    gort__sim.host = armed->host;
    gort__sim_steps_add("a timer fires", NULL, 0, armed->host);
    if (armed->length > timeline.longest_fired) {
        timeline.longest_fired = armed->length;
    }
    int64_t again = armed->fire(loop, armed->timer, &woken);
    if (again == NEVER) {
        gort__timer_disarm(armed->timer);
    } else {
        gort__sim_alarm_set(alarm, fire_timer, again);
    }
    gort__ready_all(loop, &woken);
}

void gort__timer_arm(struct g *self, struct timer *timer, timer_fn fire, int64_t when) {
    if (!self->m) {
        gort__fatal("gort-sim: a timer was started outside gort_sim_run");
    }
    struct armed *armed = gort__sim_allocate(NULL, sizeof *armed);
    *armed = (struct armed){.timer = timer,
                            .fire = fire,
                            .length = when > gort__sim.now ? when - gort__sim.now : 0,
                            .host = gort__sim.host};
    *(armed_address *)timer = armed;
    gort__list_append(&all_armed, &armed->link);
    gort__sim_alarm_set(&armed->alarm, fire_timer, when);
}

int64_t gort__sim_clock_longest_alarm(void) {
    int64_t longest = timeline.longest_fired;
    for (const struct link *link = all_armed.first; link; link = link->next) {
        const struct armed *armed = (const struct armed *)link;
        if (armed->alarm.when < END_OF_TIME && armed->length > longest) {
            longest = armed->length;
        }
    }
    return longest;
}

void gort__sim_clock_crash(int host) {
    for (struct link *link = all_armed.first, *next; link; link = next) {
        next = link->next;
        if (((struct armed *)link)->host == host) {
            gort__timer_disarm(((struct armed *)link)->timer);
        }
    }
}

/* ---- A run ---- */

void gort__sim_clock_begin(void) {
    gort__sim.now = SIM_EPOCH;
    timeline.creep = SIM_ONE_OF(1, 1, 16, 128);
    timeline.idle_steps = 0;
    timeline.longest_fired = 0;
    timeline.hurry_after = gort__sim.max_steps / 4;
}

void gort__sim_clock_end(void) {
    while (all_armed.first) {
        gort__timer_disarm(((struct armed *)all_armed.first)->timer);
    }
    timeline.count = timeline.due_count = 0;
}
