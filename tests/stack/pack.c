/* The stacks of parked GORT_PRIVATE_STACK goroutines are packed, and nobody can tell. */
#include "filter.h"
#include "stacks.h"

#include <errno.h>
#include <sys/resource.h>

static const gort_attr private = {.flags = GORT_PRIVATE_STACK};
static gort_waitgroup wg;

struct parcel {
    uint64_t words[12];
};

/* One wait, which a private goroutine makes between filling its locals and checking them. */
static struct {
    void (*wait)(void);
    _Atomic(const void *) local;
} sleeper;

static void keep_locals_across_wait(void *arg) {
    (void)arg;
    uint64_t words[16];
    fill_words(words, COUNT_OF(words), gort_id());
    sleeper.local = words;
    sleeper.wait();
    check_words(words, COUNT_OF(words), gort_id());
    gort_waitgroup_done(&wg);
}

static void start_waiting(void (*wait)(void)) {
    sleeper.wait = wait;
    sleeper.local = NULL;
    gort_waitgroup_add(&wg, 1);
    CHECK_EQ(gort_go_with(&private, keep_locals_across_wait, NULL), 0);
    WAIT_UNTIL(sleeper.local);
}

static void pack_during(void (*wait)(void)) {
    need_guard_markers();
    start_waiting(wait);
    WAIT_UNTIL(!is_resident(sleeper.local));
}

static gort_chan *numbers, *parcels;

static void make_channels(void) {
    numbers = int_chan(0);
    parcels = gort_chan_new(sizeof(struct parcel), 0);
}

static void send_parcel(void) {
    struct parcel parcel;
    fill_words(parcel.words, COUNT_OF(parcel.words), 7);
    CHECK_EQ(gort_chan_send(parcels, &parcel), 0);
}

static void receive_parcel(void) {
    struct parcel parcel;
    CHECK_EQ(gort_chan_recv(parcels, &parcel), 0);
    check_words(parcel.words, COUNT_OF(parcel.words), 7);
}

static void send_number(void) {
    send_int(numbers, 7);
}

static void receive_number(void) {
    CHECK_EQ(recv_int(numbers), 7);
}

static void check_wait(void (*wait)(void), void (*wake)(void)) {
    pack_during(wait);
    wake();
    gort_waitgroup_wait(&wg);
}

TEST(on_a_channel, "GORT_DEBUG=slice=200us") {
    make_channels();
    check_wait(receive_number, send_number);
    check_wait(send_number, receive_number);
    check_wait(receive_parcel, send_parcel);
    check_wait(send_parcel, receive_parcel);
}

static void select_to_receive(void) {
    int number = 0;
    struct parcel parcel;
    gort_case cases[] = {GORT_CASE_RECV(numbers, &number), GORT_CASE_RECV(parcels, &parcel)};
    if (gort_select(cases, 2, gort_after(AN_HOUR)) == 0) {
        CHECK_EQ(number, 7);
    } else {
        check_words(parcel.words, COUNT_OF(parcel.words), 7);
    }
}

static void select_to_send(void) {
    int number = 7;
    struct parcel parcel;
    fill_words(parcel.words, COUNT_OF(parcel.words), 7);
    gort_case cases[] = {GORT_CASE_SEND(numbers, &number), GORT_CASE_SEND(parcels, &parcel)};
    CHECK_GE(gort_select(cases, 2, GORT_FOREVER), 0);
}

TEST(in_a_select, "GORT_DEBUG=slice=200us") {
    make_channels();
    check_wait(select_to_receive, send_number);
    check_wait(select_to_receive, send_parcel);
    check_wait(select_to_send, receive_number);
    check_wait(select_to_send, receive_parcel);
}

static gort_mutex mutex;
static gort_rwmutex rwmutex;
static gort_cond cond;
static gort_waitgroup latch;

static void take_mutex(void) {
    gort_mutex_lock(&mutex);
    gort_mutex_unlock(&mutex);
}

static void take_read_lock(void) {
    gort_rwmutex_rlock(&rwmutex);
    gort_rwmutex_runlock(&rwmutex);
}

static void await_cond(void) {
    gort_mutex_lock(&mutex);
    CHECK_EQ(gort_cond_wait(&cond, &mutex, GORT_FOREVER), 0);
    gort_mutex_unlock(&mutex);
}

static void await_latch(void) {
    gort_waitgroup_wait(&latch);
}

TEST(on_locks, "GORT_DEBUG=slice=200us") {
    gort_mutex_lock(&mutex);
    pack_during(take_mutex);
    gort_mutex_unlock(&mutex);
    gort_waitgroup_wait(&wg);

    gort_rwmutex_lock(&rwmutex);
    pack_during(take_read_lock);
    gort_rwmutex_unlock(&rwmutex);
    gort_waitgroup_wait(&wg);

    pack_during(await_cond);
    gort_cond_signal(&cond);
    gort_waitgroup_wait(&wg);

    gort_waitgroup_add(&latch, 1);
    pack_during(await_latch);
    gort_waitgroup_done(&latch);
    gort_waitgroup_wait(&wg);
}

static gort_timer *timer;
static gort_ctx *ctx;
static atomic_bool seen_packed;

static void await_tick(void) {
    gort_time tick = {0};
    CHECK_EQ(gort_chan_recv(gort_timer_chan(timer), &tick), 0);
    CHECK_GT(tick.ns, 0);
}

static void sleep_until_seen_packed(void) {
    while (!seen_packed) {
        CHECK_EQ(gort_sleep(200 * GORT_MILLISECOND), 0);
    }
}

static void sleep_until_cancelled(void) {
    gort_ctx_swap(ctx);
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
    gort_ctx_swap(NULL);
}

TEST(on_timers_and_contexts, "GORT_DEBUG=slice=200us") {
    timer = gort_timer_new(AN_HOUR, 0);
    pack_during(await_tick);
    gort_timer_reset(timer, BRIEFLY);
    gort_waitgroup_wait(&wg);

    pack_during(sleep_until_seen_packed);
    seen_packed = true;
    gort_waitgroup_wait(&wg);

    ctx = gort_ctx_new(NULL, GORT_FOREVER);
    pack_during(sleep_until_cancelled);
    gort_ctx_cancel(ctx);
    gort_waitgroup_wait(&wg);
}

static int pipe_ends[2];
static gort_fd reader;

static void read_greeting(void) {
    char text[8] = "";
    CHECK_EQ(gort_read(reader, text, sizeof text, GORT_FOREVER), 5);
    CHECK_STR(text, "hello");
}

static void await_readable(void) {
    CHECK_GE(gort_os_fd_wait(pipe_ends[0], GORT_READABLE, GORT_FOREVER), 0);
}

static void write_greeting(void) {
    CHECK_EQ(write(pipe_ends[1], "hello", 5), 5);
}

TEST(on_descriptors, "GORT_DEBUG=slice=200us") {
    CHECK_EQ(pipe(pipe_ends), 0);
    check_wait(await_readable, write_greeting);
    CHECK_EQ(pipe(pipe_ends), 0);
    reader = gort_fd_adopt(pipe_ends[0]);
    check_wait(read_greeting, write_greeting);
}

static void receive_on_own_thread(void) {
    gort_lock_thread();
    receive_parcel();
    gort_unlock_thread();
}

TEST(while_tied_to_a_thread, "GORT_DEBUG=slice=200us") {
    make_channels();
    check_wait(receive_on_own_thread, send_parcel);
}

TEST_PLAIN(and_woken_by_a_plain_thread, "GORT_DEBUG=slice=200us") {
    make_channels();
    check_wait(receive_parcel, send_parcel);
}

TEST(a_sandbox_entered_after_the_packing_may_refuse_all_advice, "GORT_DEBUG=slice=200us") {
    enum { PROCESS_MADVISE = 440 };
    make_channels();
    pack_during(receive_parcel);
    refuse_calls((long[]){SYS_madvise, PROCESS_MADVISE}, 2, EPERM);
    send_parcel();
    gort_waitgroup_wait(&wg);

    start_waiting(receive_parcel);
    gort_sleep(100 * GORT_MILLISECOND);
    send_parcel();
    gort_waitgroup_wait(&wg);
}

static void lend_and_wait(void *lent) {
    uint64_t words[4];
    fill_words(words, COUNT_OF(words), 7);
    *(_Atomic(uint64_t *) *)lent = words;
    gort_sleep(AN_HOUR);
}

TEST(a_stack_without_the_flag_is_never_packed, "GORT_DEBUG=slice=200us") {
    static _Atomic(uint64_t *) lent;
    make_channels();
    CHECK_EQ(gort_go(lend_and_wait, &lent), 0);
    WAIT_UNTIL(lent);
    check_wait(receive_number, send_number);
    check_wait(receive_number, send_number);
    check_words(lent, 4, 7);
}

CHILD(touch_a_packed_stack, "GORT_DEBUG=slice=200us") {
    make_channels();
    pack_during(receive_number);
    /* The page is discarded first, and fenced a moment later. */
    WAIT_UNTIL(access(sleeper.local, F_OK) != 0 && errno == EFAULT);
    check_words(sleeper.local, 1, 0);
}

TEST_PLAIN(a_stray_access_names_the_flag, "procs=2") {
    need_guard_markers();
    CHECK_CHILD(touch_a_packed_stack, 2, "GORT_PRIVATE_STACK");
}

static void doze_often(void *arg) {
    (void)arg;
    struct test_random random = test_random_stream(gort_id());
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t words[32];
        fill_words(words, COUNT_OF(words), gort_id() + round);
        gort_sleep(test_random_below(&random, 30) * GORT_MILLISECOND);
        check_words(words, COUNT_OF(words), gort_id() + round);
    }
    gort_waitgroup_done(&wg);
}

static void spawn_private(int count, gort_fn fn) {
    gort_waitgroup_add(&wg, count);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(gort_go_with(&private, fn, NULL), 0);
    }
}

TEST(waking_races_with_packing, "GORT_DEBUG=slice=100us") {
    spawn_private(1000, doze_often);
    gort_waitgroup_wait(&wg);
}

TEST(the_flag_is_harmless_without_markers, "GORT_DEBUG=slice=100us,guardmarkers=0") {
    spawn_private(100, doze_often);
    gort_waitgroup_wait(&wg);
}

static atomic_int started;

static void keep_locals_until_closed(void *arg) {
    (void)arg;
    uint64_t words[2];
    fill_words(words, COUNT_OF(words), gort_id());
    started++;
    CHECK_EQ(gort_chan_recv(numbers, NULL), -EPIPE);
    check_words(words, COUNT_OF(words), gort_id());
    gort_waitgroup_done(&wg);
}

/* With these slices no sweep comes in time to help. */
TEST(a_crowd_is_packed_as_it_forms_and_freed_as_it_ends, "GORT_DEBUG=slice=1s") {
    enum { CROWD = 60000 };
    need_guard_markers();
    make_channels();
    int64_t before = test_resident_bytes();
    spawn_private(CROWD, keep_locals_until_closed);
    WAIT_UNTIL(started == CROWD);
    CHECK_LT(test_resident_bytes() - before, CROWD * sysconf(_SC_PAGESIZE) / 2);
    gort_chan_close(numbers);
    gort_waitgroup_wait(&wg);
    CHECK_LT(test_resident_bytes() - before, CROWD * sysconf(_SC_PAGESIZE) / 2);
}

TEST(a_small_crowd_is_left_to_the_sweep, "procs=2", "GORT_DEBUG=slice=1s") {
    enum { CROWD = 7000 };
    make_channels();
    int64_t before = test_resident_bytes();
    spawn_private(CROWD, keep_locals_until_closed);
    WAIT_UNTIL(started == CROWD);
    CHECK_GE(test_resident_bytes() - before, CROWD * sysconf(_SC_PAGESIZE));
}

static void doze_twice(void *arg) {
    (void)arg;
    for (uint64_t round = 0; round < 2; round++) {
        uint64_t words[32];
        fill_words(words, COUNT_OF(words), gort_id() + round);
        gort_sleep((gort_duration)(gort_id() % 100) * GORT_MILLISECOND);
        check_words(words, COUNT_OF(words), gort_id() + round);
    }
    gort_waitgroup_done(&wg);
}

TEST(waking_races_with_the_packing_of_a_crowd, "GORT_DEBUG=slice=100us") {
    spawn_private(40000, doze_twice);
    gort_waitgroup_wait(&wg);
}

static gort_chan *last_gate;

static void wait_and_maybe_stay(void *gate) {
    uint64_t words[24];
    fill_words(words, COUNT_OF(words), gort_id());
    started++;
    CHECK_EQ(gort_chan_recv(gate, NULL), -EPIPE);
    check_words(words, COUNT_OF(words), gort_id());
    gort_waitgroup_done(gate == last_gate ? &latch : &wg);
}

/* Each would otherwise keep most of a slab of 16 KiB. */
TEST(a_few_survivors_take_less_than_a_page_of_stack_each, "procs=1,2", "GORT_DEBUG=slice=500us") {
    enum { ALL = 8000, ONE_IN = 20 };
    need_guard_markers();
    make_channels();
    last_gate = int_chan(0);
    gort_waitgroup_add(&latch, ALL / ONE_IN);
    gort_waitgroup_add(&wg, ALL - ALL / ONE_IN);
    for (int i = 0; i < ALL; i++) {
        CHECK_EQ(gort_go_with(&private, wait_and_maybe_stay, i % ONE_IN ? numbers : last_gate), 0);
    }
    WAIT_UNTIL(started == ALL && stats_now().stack_resident < ALL * KIB);
    gort_chan_close(numbers);
    gort_waitgroup_wait(&wg);
    WAIT_UNTIL(stats_now().stack_resident < ALL / ONE_IN * (2 * KIB));
    gort_chan_close(last_gate);
    gort_waitgroup_wait(&latch);
}

TEST(a_million_peak_below_2000_bytes_and_settle_at_half_of_gos_size, "heavy", "timeout=300") {
    enum { MILLION = 1000000, HALF_OF_GOS_BYTES = 1384, PEAK_BYTES = 2000 };
    need_guard_markers();
    make_channels();
    int64_t before = memory_in_use();
    spawn_private(MILLION, keep_locals_until_closed);
    WAIT_UNTIL(started == MILLION);
    gort_time given_up = gort_after(100 * GORT_SECOND);
    while ((memory_in_use() - before) / MILLION > HALF_OF_GOS_BYTES && gort_since(given_up) < 0) {
        gort_sleep(100 * GORT_MILLISECOND);
    }
    CHECK_LE((memory_in_use() - before) / MILLION, HALF_OF_GOS_BYTES);
    CHECK_LT(test_mapping_count(), 5000);
    int64_t page_tables = test_page_table_bytes();
    gort_chan_close(numbers);
    gort_waitgroup_wait(&wg);
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    CHECK_LE((usage.ru_maxrss * 1024 + page_tables - before) / MILLION, PEAK_BYTES);
}
