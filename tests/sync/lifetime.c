/* An object may be freed the moment its last wait returns, while the call that ended the wait is
 * still on its way out. Embedded objects are overwritten at that moment, so that a late write shows
 * and a late read finds nonsense. For the others, the sanitized builds are the real judge. */
#include "bodies.h"
#include "go.h"

#include <stdatomic.h>
#include <string.h>

enum { ROUNDS = 1500, SCRIBBLE = 0xa5 };

static gort_waitgroup releasers;

static union {
    gort_waitgroup wg;
    gort_mutex mutex;
    gort_rwmutex rwmutex;
    gort_once once;
    struct {
        gort_cond cond;
        gort_mutex cond_mutex;
    };
    unsigned char bytes[sizeof(gort_cond) + sizeof(gort_mutex)];
} object;

static void check_may_be_overwritten_after(void (*last_wait)(void)) {
    for (int round = 0; round < ROUNDS; round++) {
        memset(&object, 0, sizeof object);
        last_wait();
        memset(&object, SCRIBBLE, sizeof object);
        gort_waitgroup_wait(&releasers);
        for (size_t i = 0; i < sizeof object; i++) {
            CHECK_EQ(object.bytes[i], SCRIBBLE);
        }
    }
}

static void finish(void *wg) {
    gort_waitgroup_done(wg);
}

static void wait_for_wait_group(void) {
    gort_waitgroup_add(&object.wg, 2);
    spawn_many(&releasers, 2, finish, &object.wg);
    gort_waitgroup_wait(&object.wg);
}

static void poll_wait_group(void) {
    gort_waitgroup_add(&object.wg, 1);
    spawn(&releasers, finish, &object.wg);
    while (gort_waitgroup_wait_until(&object.wg, gort_after(GORT_MICROSECOND)) != 0) {
        gort_yield();
    }
}

TEST(of_a_wait_group) {
    check_may_be_overwritten_after(wait_for_wait_group);
    check_may_be_overwritten_after(poll_wait_group);
}

TEST_PLAIN(of_a_threads_wait_group) {
    check_may_be_overwritten_after(wait_for_wait_group);
}

static void unlock(void *mutex) {
    gort_mutex_unlock(mutex);
}

static void wait_for_mutex(void) {
    gort_mutex_lock(&object.mutex);
    spawn(&releasers, unlock, &object.mutex);
    gort_mutex_lock(&object.mutex);
    gort_mutex_unlock(&object.mutex);
}

TEST(of_a_mutex) {
    check_may_be_overwritten_after(wait_for_mutex);
}

TEST_PLAIN(of_a_threads_mutex) {
    check_may_be_overwritten_after(wait_for_mutex);
}

static void unlock_for_writing(void *rwmutex) {
    gort_rwmutex_unlock(rwmutex);
}

static void unlock_for_reading(void *rwmutex) {
    gort_rwmutex_runlock(rwmutex);
}

static void read_after_writer(void) {
    gort_rwmutex_lock(&object.rwmutex);
    spawn(&releasers, unlock_for_writing, &object.rwmutex);
    gort_rwmutex_rlock(&object.rwmutex);
    gort_rwmutex_runlock(&object.rwmutex);
}

static void write_after_reader(void) {
    gort_rwmutex_rlock(&object.rwmutex);
    spawn(&releasers, unlock_for_reading, &object.rwmutex);
    gort_rwmutex_lock(&object.rwmutex);
    gort_rwmutex_unlock(&object.rwmutex);
}

TEST(of_a_read_write_mutex) {
    check_may_be_overwritten_after(read_after_writer);
    check_may_be_overwritten_after(write_after_reader);
}

static void signal_cond(void *cond) {
    gort_mutex_lock(&object.cond_mutex);
    gort_mutex_unlock(&object.cond_mutex);
    gort_cond_signal(cond);
}

static void wait_for_cond(void) {
    gort_mutex_lock(&object.cond_mutex);
    spawn(&releasers, signal_cond, &object.cond);
    CHECK_EQ(gort_cond_wait(&object.cond, &object.cond_mutex, GORT_FOREVER), 0);
    gort_mutex_unlock(&object.cond_mutex);
}

TEST(of_a_condition) {
    check_may_be_overwritten_after(wait_for_cond);
}

static gort_waitgroup inside_once;

static void do_once(void *once) {
    gort_once_do(once, finish, &inside_once);
}

static void wait_for_once(void) {
    gort_waitgroup_add(&inside_once, 1);
    spawn(&releasers, do_once, &object.once);
    gort_waitgroup_wait(&inside_once);
    do_once(&object.once);
}

TEST(of_a_once) {
    check_may_be_overwritten_after(wait_for_once);
}

static struct recycled {
    union {
        gort_waitgroup wg;
        gort_mutex mutex;
    };
    int guarded;
} recycled;

static void increment_recycled(void *arg) {
    (void)arg;
    gort_mutex_lock(&recycled.mutex);
    int before = recycled.guarded;
    gort_yield();
    recycled.guarded = before + 1;
    gort_mutex_unlock(&recycled.mutex);
}

/* The wait group's wake-up may come late, and find the waiters of the mutex in its place. */
TEST(a_late_wake_up_does_no_harm_to_the_next_object_there) {
    for (int round = 0; round < ROUNDS / 3; round++) {
        recycled = (struct recycled){.guarded = 0};
        gort_waitgroup_add(&recycled.wg, 1);
        spawn(&releasers, finish, &recycled.wg);
        while (gort_waitgroup_wait_until(&recycled.wg, gort_after(GORT_MICROSECOND)) != 0) {
        }
        recycled.mutex = (gort_mutex){0};
        run_many(3, increment_recycled, NULL);
        CHECK_EQ(recycled.guarded, 3);
        gort_waitgroup_wait(&releasers);
    }
}

static void receive_one(void *ch) {
    CHECK_EQ(recv_int(ch), 1);
}

static void close_channel(void *ch) {
    CHECK_EQ(gort_chan_close(ch), 0);
}

static void expect_close(void *ch) {
    CHECK_EQ(gort_chan_recv(ch, NULL), -EPIPE);
}

static void check_may_be_released(size_t capacity, gort_fn partner, gort_fn last_wait) {
    for (int round = 0; round < ROUNDS; round++) {
        gort_chan *ch = int_chan(capacity);
        spawn(&releasers, partner, ch);
        if (round % 2 == 0) {
            gort_yield();
        }
        last_wait(ch);
        gort_chan_release(ch);
    }
    gort_waitgroup_wait(&releasers);
}

TEST(of_a_channel) {
    check_may_be_released(0, send_one, receive_one);
    check_may_be_released(1, send_one, receive_one);
    check_may_be_released(0, receive_one, send_one);
    check_may_be_released(0, close_channel, expect_close);
}

TEST(of_a_context) {
    for (int round = 0; round < ROUNDS; round++) {
        gort_ctx *parent = gort_ctx_new(NULL, gort_after(AN_HOUR));
        gort_ctx *child = gort_ctx_new(parent, GORT_FOREVER);
        spawn(&releasers, cancel_context, parent);
        expect_close(gort_ctx_done(round % 2 == 0 ? parent : child));
        gort_ctx_release(child);
        gort_ctx_release(parent);
    }
    gort_waitgroup_wait(&releasers);
}

static gort_timer *timer;
static atomic_int timer_runs;

static void rearm(void *arg) {
    (void)arg;
    timer_runs++;
    gort_timer_reset(timer, 0);
    gort_yield();
}

/* A reset that slips in as the timer is being freed must not leave it in its wheel. */
TEST(of_a_timer_whose_function_keeps_resetting_it) {
    for (int round = 0; round < ROUNDS / 5; round++) {
        timer_runs = 0;
        timer = gort_timer_new_func(AN_HOUR, rearm, NULL);
        gort_timer_reset(timer, 0);
        while (timer_runs <= round % 3) {
            gort_sleep(GORT_MICROSECOND);
        }
        gort_timer_free(timer);
        int runs = timer_runs;
        gort_sleep(10 * GORT_MICROSECOND);
        CHECK_EQ(timer_runs, runs);
    }
}
