/* A P's timers, driven by an imaginary clock. */
#include "sched/event/timer.h"
#include "test.h"

#define START (1000 * SECOND)
#define AT(microseconds) (START + (microseconds)*MICROSECOND)

enum { TICK = 4096, LULL = 250 * 1000, CROWD = 1000 };

static struct timers timers;
static struct timer crowd[CROWD];
static int64_t clock_now;
static int fired;

static int64_t fire_once(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)self, (void)woken;
    CHECK_GE(clock_now, timer->entry.when);
    CHECK_LE(clock_now, timer->entry.when + LULL + TICK);
    fired++;
    return NEVER;
}

/* As an idle M would. Returns how many times it woke. */
static int run_until(int count) {
    int wakes = 0;
    while (fired < count) {
        int64_t next = gort__timers_next(&timers);
        CHECK(next != NEVER);
        wakes += next > clock_now;
        clock_now = next > clock_now ? next : clock_now;
        gort__timers_run(NULL, &timers, clock_now, NULL);
    }
    return wakes;
}

TEST(a_lone_timer_fires_on_time) {
    for (int i = 1; i <= 100; i++) {
        int64_t when = (i == 1 ? START : clock_now) + i * 7 * MICROSECOND;
        gort__timers_add(&timers, &crowd[0], fire_once, when);
        run_until(i);
        CHECK_LE(clock_now, when + TICK);
    }
    CHECK_EQ(gort__timers_next(&timers), NEVER);
}

TEST(a_crowd_shares_its_wake_ups) {
    for (int i = 0; i < CROWD; i++) {
        gort__timers_add(&timers, &crowd[i], fire_once, AT(10 * i));
    }
    CHECK_LE(run_until(CROWD), 10 * CROWD / 250 + 2);
}

TEST(more_than_a_batch_fire_at_one_time) {
    for (int i = 0; i < CROWD; i++) {
        gort__timers_add(&timers, &crowd[i], fire_once, AT(10));
    }
    CHECK_EQ(run_until(CROWD), 1);
}

static int64_t tick_every_20_us(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)self, (void)woken;
    CHECK_LE(clock_now, timer->entry.when + TICK);
    fired++;
    return timer->entry.when + 20 * MICROSECOND;
}

TEST(a_fast_ticker_keeps_its_pace) {
    gort__timers_add(&timers, &crowd[0], tick_every_20_us, START);
    CHECK_EQ(run_until(100), 100);
}
