/* gort-gc keeps what goroutines can reach, and reclaims the rest. */
#define GC_THREADS
#include "go.h"

#include <gort-gc.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20, LIST_LENGTH = 20 };

struct cell {
    struct cell *next;
    uint64_t value;
};

static gort_waitgroup wg;
static gort_chan *ch;
static atomic_bool done;

static struct cell *make_list(uint64_t key) {
    struct cell *list = NULL;
    for (int i = 0; i < LIST_LENGTH; i++) {
        struct cell *cell = (i % 2 ? GC_malloc : gort_gc_alloc)(sizeof *cell);
        *cell = (struct cell){list, key};
        list = cell;
    }
    return list;
}

static void check_list(const struct cell *list) {
    uint64_t key = list->value;
    CHECK_NE(key, 0);
    for (int i = 0; i < LIST_LENGTH; i++, list = list->next) {
        CHECK(list != NULL);
        CHECK_EQ(list->value, key);
    }
    CHECK(list == NULL);
}

/* Whatever a collection frees by mistake is then overwritten. */
static void collect(int times) {
    for (int i = 0; i < times; i++) {
        GC_gcollect();
        for (int j = 0; j < 1000; j++) {
            make_list(0);
        }
        gort_sleep(BRIEFLY);
    }
}

static void hold_while(void *kind) {
    struct cell *list = make_list(gort_id());
    while (!done) {
        switch ((uintptr_t)kind) {
        case 0:
            gort_chan_recv(ch, NULL);
            break;
        case 1:
            gort_yield();
            break;
        case 2:
            usleep(1000);
            break;
        case 3:
            gort_syscall_enter();
            usleep(1000);
            gort_syscall_exit();
            break;
        default:
            check_list(list);
        }
    }
    check_list(list);
    gort_waitgroup_done(&wg);
}

TEST(objects_survive_in_goroutines_of_every_state, "GORT_DEBUG=slice=200us") {
    CHECK_EQ(gort_gc_start(), 0);
    ch = int_chan(0);
    gort_waitgroup_add(&wg, 10);
    for (uintptr_t i = 0; i < 10; i++) {
        gort_attr attr = {.flags = i < 5 ? GORT_PRIVATE_STACK : 0};
        CHECK_EQ(gort_go_with(&attr, hold_while, (void *)(i % 5)), 0);
    }
    collect(8);
    done = true;
    gort_chan_close(ch);
    gort_waitgroup_wait(&wg);
}

static void check_argument(void *list) {
    check_list(list);
    gort_waitgroup_done(&wg);
}

static void check_copied_argument(void *list) {
    check_argument(*(struct cell **)list);
}

TEST(objects_survive_as_arguments) {
    CHECK_EQ(gort_gc_start(), 0);
    for (uint64_t i = 1; i <= 20000; i++) {
        gort_waitgroup_add(&wg, 2);
        CHECK_EQ(gort_go(check_argument, make_list(i)), 0);
        CHECK_EQ(gort_go_copy(check_copied_argument, &(void *){make_list(i)}, sizeof(void *)), 0);
    }
    gort_waitgroup_wait(&wg);
    CHECK_GT(GC_get_gc_no(), 1);
}

/* An element is one pointer, or four. Either way, the sender may forget it while it waits. */
static void send_lists(void *arg) {
    (void)arg;
    for (int i = 0; i < 500; i++) {
        struct cell *lists[4] = {make_list(gort_id())};
        if (i % 2) {
            CHECK_EQ(gort_chan_send(ch, lists), 0);
        } else {
            gort_case cases[] = {GORT_CASE_SEND(ch, lists), GORT_CASE_SEND(ch, lists)};
            CHECK_GE(gort_select(cases, 2, GORT_FOREVER), 0);
        }
    }
}

static void receive_lists(void *arg) {
    (void)arg;
    for (int i = 0; i < 500; i++) {
        struct cell *lists[4];
        if (i % 2) {
            CHECK_EQ(gort_chan_recv(ch, lists), 0);
        } else {
            gort_case cases[] = {GORT_CASE_RECV(ch, lists), GORT_CASE_RECV(ch, lists)};
            CHECK_GE(gort_select(cases, 2, GORT_FOREVER), 0);
        }
        check_list(lists[0]);
    }
    gort_waitgroup_done(&wg);
}

TEST(objects_survive_crossing_an_unbuffered_channel, "GORT_DEBUG=slice=200us") {
    CHECK_EQ(gort_gc_start(), 0);
    for (size_t pointers = 1; pointers <= 4; pointers += 3) {
        ch = gort_chan_new(pointers * sizeof(void *), 0);
        gort_waitgroup_add(&wg, 40);
        for (int i = 0; i < 40; i++) {
            gort_attr attr = {.flags = i % 2 ? GORT_PRIVATE_STACK : 0};
            CHECK_EQ(gort_go_with(&attr, receive_lists, NULL), 0);
        }
        run_many(40, send_lists, NULL);
        gort_waitgroup_wait(&wg);
    }
    CHECK_GT(GC_get_gc_no(), 1);
}

TEST(a_ticket_keeps_an_object_in_a_channels_buffer) {
    CHECK_EQ(gort_gc_start(), 0);
    ch = gort_chan_new(sizeof(gort_gc_ticket *), 100);
    for (uint64_t i = 1; i <= 100; i++) {
        gort_gc_ticket *ticket = gort_gc_hold(make_list(i));
        CHECK_EQ(GORT_SEND(ch, &ticket), 0);
    }
    collect(3);
    for (int i = 0; i < 100; i++) {
        gort_gc_ticket *ticket = NULL;
        CHECK_EQ(GORT_RECV(ch, &ticket), 0);
        check_list(gort_gc_redeem(ticket));
    }
}

static void descend(void *levels) {
    struct cell *list = make_list(gort_id());
    volatile char padding[4096];
    padding[0] = 0;
    if (levels) {
        CHECK_EQ(gort_grow_stack(64 << 10, descend, (char *)levels - 1), 0);
    } else {
        collect(3);
    }
    check_list(list);
    CHECK_EQ(padding[0], 0);
}

TEST(objects_survive_on_every_segment, "GORT_STACK_SIZE=256k") {
    CHECK_EQ(gort_gc_start(), 0);
    run_many(3, descend, (void *)500);
}

static void make_garbage(void *arg) {
    (void)arg;
    for (int i = 0; i < 1000; i++) {
        CHECK(GC_MALLOC(4000) != NULL);
    }
}

TEST(garbage_is_reclaimed) {
    CHECK_EQ(gort_gc_start(), 0);
    run_many(10, make_garbage, NULL);
    CHECK_GT(GC_get_total_bytes(), 38 * MIB);
    CHECK_LT(GC_get_heap_size(), 10 * MIB);
}

static void allocate_each_size(void *arg) {
    (void)arg;
    gort_lock_thread(); /* so that its thread ends with it, and gives up its free lists */
    for (size_t size = 0; size < 300; size++) {
        unsigned char *object = gort_gc_alloc(size);
        CHECK_GE(GC_size(object), size);
        CHECK(GC_base(object + size) == object);
        for (size_t i = 0; i < size; i++) {
            CHECK_EQ(object[i], 0);
            object[i] = 0xff;
        }
    }
}

TEST(quick_objects_are_zeroed_and_their_caches_reclaimed) {
    CHECK_EQ(gort_gc_start(), 0);
    for (int round = 0; round < 50; round++) {
        run_many(4, allocate_each_size, NULL);
    }
    GC_gcollect();
    CHECK_LT(GC_get_memory_use(), 4 * MIB);
}

static atomic_int finalized;

static void finalize(void *object, void *arg) {
    (void)object, (void)arg;
    gort_sleep(1);
    finalized++;
}

static void drop_finalizable(void *arg) {
    (void)arg;
    void *object = gort_gc_redeem(gort_gc_hold(GC_MALLOC(64)));
    GC_REGISTER_FINALIZER(object, finalize, NULL, NULL, NULL);
}

/* The collector is conservative, so a stray word may keep a few. */
TEST(finalizers_run_and_may_park) {
    CHECK_EQ(gort_gc_start(), 0);
    run_many(200, drop_finalizable, NULL);
    while (finalized < 180) {
        collect(1);
    }
}

static void start_collector(void *arg) {
    (void)arg;
    CHECK_EQ(gort_gc_start(), 0);
    check_list(make_list(1));
}

TEST_PLAIN(anybody_may_start_it_and_more_than_once) {
    CHECK_EQ(gort_gc_start(), 0);
    run_many(10, start_collector, NULL);
}

TEST_PLAIN(it_refuses_a_collector_that_is_already_running, "procs=2") {
    GC_INIT();
    CHECK_EQ(gort_gc_start(), -EBUSY);
}

CHILD_PLAIN(collect_on_a_plain_thread) {
    CHECK_EQ(gort_gc_start(), 0);
    GC_gcollect();
}

static void *stay_registered(void *arg) {
    done = true;
    pause();
    return arg;
}

CHILD(collect_beside_a_registered_thread) {
    CHECK_EQ(gort_gc_start(), 0);
    pthread_t thread;
    CHECK_EQ(GC_pthread_create(&thread, NULL, stay_registered, NULL), 0);
    WAIT_UNTIL(done);
    GC_gcollect();
}

CHILD(outgrow_the_heap) {
    CHECK_EQ(gort_gc_start(), 0);
    GC_set_max_heap_size(8 * MIB);
    CHECK(GC_MALLOC(16 * MIB) != NULL);
}

TEST_PLAIN(what_it_cannot_do_is_fatal_and_explained, "procs=2") {
    CHECK_CHILD(collect_on_a_plain_thread, 2, "a plain thread");
    CHECK_CHILD(collect_beside_a_registered_thread, 2, "a thread is registered");
    CHECK_CHILD(outgrow_the_heap, 2, "out of memory");
}

static void compute_until_done(void *started) {
    *(atomic_bool *)started = true;
    while (!done) {
    }
}

CHILD(collect_with_no_room_for_signals) {
    CHECK_EQ(gort_gc_start(), 0);
    CHECK_EQ(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}), 0);
    atomic_bool started = false;
    spawn(&wg, compute_until_done, &started);
    WAIT_UNTIL(started);
    GC_gcollect();
    done = true;
    gort_waitgroup_wait(&wg);
}

/* If the threads cannot be stopped, it must not keep trying for ever. */
TEST_PLAIN(at_the_limit_of_pending_signals_it_collects_or_says_why_not, "procs=2") {
    CHECK_EQ(RUN_CHILD(collect_with_no_room_for_signals).status, 0);
    struct test_child child =
        RUN_CHILD(collect_with_no_room_for_signals, "GORT_PREEMPT_SIGNAL=SIGRTMIN");
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "gort-gc: cannot stop the threads: RLIMIT_SIGPENDING");
}
