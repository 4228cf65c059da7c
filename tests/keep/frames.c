/* A goroutine keeps its thread beneath a shared library that has state for it, and only there. */
#include "keeps.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "../debug/report.h"
#include "library.h"

/* The library with a thread-local is linked, and the others are loaded. */

static void *load(const char *kind) {
    char path[4096];
    snprintf(path, sizeof path, LIBRARY_DIRECTORY "/libkeep_%s.so", kind);
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    return library;
}

/* Before glibc 2.35, gort hears of a library some time after it is loaded, or on being asked. */
static library_fn *function_of(void *library) {
    CHECK_EQ(gort_allow_migration(NULL), -EINVAL);
    return (library_fn *)dlsym(library, "library_call");
}

/* The second look is from the caches. */
static bool keeps_beneath(library_fn *call) {
    bool first = false;
    bool second = false;
    for (bool *kept = &first; kept; kept = kept == &first ? &second : NULL) {
        CHECK(call(note_if_kept, kept));
    }
    CHECK_EQ(first, second);
    CHECK(!a_yield_keeps());
    return first;
}

/* ---- Every way of leaving a thread ---- */

struct trial {
    library_fn *call;
    gort_fn way;
};

static void call_repeatedly(void *arg) {
    const struct trial *trial = arg;
    for (int i = 0; i < 5; i++) {
        CHECK(trial->call(trial->way, NULL));
        nap(NULL);
    }
}

static void check_way(library_fn *call, gort_fn way) {
    run_many(2 * gort_maxprocs() + 2, call_repeatedly, &(struct trial){call, way});
    CHECK_EQ(stats_now().threads_kept, 0);
}

static void send_later(void *ch) {
    nap(NULL);
    send_int(ch, 1);
}

static void by_channel(void *unused) {
    (void)unused;
    gort_chan *ch = int_chan(0);
    CHECK_EQ(gort_go(send_later, ch), 0);
    recv_int(ch);
    gort_chan_release(ch);
}

static void by_select(void *unused) {
    (void)unused;
    gort_chan *ch = int_chan(0);
    int value;
    gort_case cases[] = {GORT_CASE_RECV(ch, &value), GORT_CASE_RECV(ch, &value)};
    CHECK_EQ(gort_select(cases, 2, gort_after(100 * GORT_MICROSECOND)), -ETIMEDOUT);
    gort_chan_release(ch);
}

static void by_mutex(void *unused) {
    static gort_mutex lock;
    gort_mutex_lock(&lock);
    nap(unused);
    gort_mutex_unlock(&lock);
}

static void by_waitgroup(void *unused) {
    run_many(2, nap, unused);
}

static void by_descriptor(void *unused) {
    (void)unused;
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    struct pollfd readable = {.fd = ends[0], .events = POLLIN};
    CHECK_LE(gort_poll(&readable, 1, gort_after(200 * GORT_MICROSECOND)), 0);
    close(ends[0]);
    close(ends[1]);
}

TEST(a_thread_local_survives_every_kind_of_wait) {
    const gort_fn ways[] = {nap,      yield_once,   by_channel,   by_select,
                            by_mutex, by_waitgroup, by_descriptor};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        check_way(library_call, ways[i]);
    }
}

static void by_using_up_a_slice(void *unused) {
    (void)unused;
    for (int64_t end = test_thread_cpu_ns() + GORT_MILLISECOND; test_thread_cpu_ns() < end;) {
        gort_checkpoint();
    }
}

TEST(a_thread_local_survives_being_stopped_at_a_call, "GORT_DEBUG=slice=100us", "procs=1,2") {
    while (stats_now().keeps < 10) {
        check_way(library_call, by_using_up_a_slice);
    }
}

static void by_announced_call(void *unused) {
    (void)unused;
    gort_syscall_enter();
    usleep(500);
    gort_syscall_exit();
    burn_cpu(500 * GORT_MICROSECOND); /* so that the next finds no P */
}

TEST(a_thread_local_survives_an_announced_call, "procs=1,2") {
    while (stats_now().keeps < 10) {
        check_way(library_call, by_announced_call);
    }
}

TEST(a_key_and_a_recursive_mutex_survive_too) {
    check_way(function_of(load("key")), nap);
    check_way(function_of(load("mutex")), nap);
}

/* ---- Which objects ---- */

TEST(only_stateful_objects_keep_threads, "procs=2") {
    CHECK(keeps_beneath(library_call));
    CHECK_STR(stats_now().kept_by, "libkeep_local.so");
    CHECK(keeps_beneath(function_of(load("key"))));
    CHECK(keeps_beneath(function_of(load("mutex"))));
    CHECK_STR(stats_now().kept_by, "libkeep_mutex.so");
    CHECK(!keeps_beneath(function_of(load("plain"))));
    CHECK(!keeps_beneath(function_of(load("user"))));
}

TEST(code_without_unwind_tables_may_hide_a_library, "procs=2") {
    library_fn *call = function_of(load("bare"));
    CHECK(keeps_beneath(call));
    CHECK_EQ(gort_allow_migration((const void *)call), 0);
    CHECK(!keeps_beneath(call));
}

static bool kept_in_comparison;

static int compare_and_yield(const void *a, const void *b) {
    note_if_kept(&kept_in_comparison);
    return *(const int *)a - *(const int *)b;
}

TEST(libc_is_stateful, "procs=2") {
    qsort((int[]){2, 1}, 2, sizeof(int), compare_and_yield);
    CHECK(kept_in_comparison);
}

static library_fn *plain_call;

static void wait_beneath_plain(void *crowd) {
    CHECK(plain_call(join_crowd, crowd));
}

TEST(a_crowd_beneath_a_stateless_library_takes_no_threads, "procs=2") {
    plain_call = function_of(load("plain"));
    check_crowd_keeps_none(500, wait_beneath_plain);
}

/* The two have the same code, so the loader's reuse of an address gives the same frames. */
TEST(an_object_is_not_taken_for_one_that_was_in_its_place, "procs=2") {
    for (int round = 0; round < 6; round++) {
        void *library = load(round % 2 ? "import" : "plain");
        library_fn *call = function_of(library);
        CHECK_EQ(keeps_beneath(call), round % 2);
        if (round == 2) {
            CHECK_EQ(gort_allow_migration((const void *)call), 0);
        }
        CHECK_EQ(dlclose(library), 0);
    }
}

static void call_library_beneath(void *kept) {
    CHECK(library_call(note_if_kept, kept));
}

static void call_plain_beneath(void *kept) {
    CHECK(plain_call(note_if_kept, kept));
}

TEST(migration_is_allowed_for_one_object_only, "procs=2") {
    plain_call = function_of(load("import"));
    CHECK(keeps_beneath(plain_call));
    CHECK_EQ(gort_allow_migration((const void *)plain_call), 0);
    CHECK(!keeps_beneath(plain_call));
    bool inner = false;
    bool outer = false;
    plain_call(call_library_beneath, &inner);
    library_call(call_plain_beneath, &outer);
    CHECK(inner && outer);
    CHECK_EQ(gort_allow_migration(&inner), -EINVAL);
}

TEST(a_user_of_gort_is_followed_by_its_frame_pointers, "procs=2") {
    plain_call = function_of(load("bare_user"));
    CHECK(!keeps_beneath(plain_call));
    bool kept = false;
    CHECK(library_call(call_plain_beneath, &kept) && kept);
}

static void block_as_plain_thread(void *unused) {
    run_many(1, nap, unused);
}

TEST_PLAIN(a_plain_thread_has_nothing_to_keep, "procs=2") {
    CHECK(library_call(block_as_plain_thread, NULL));
    CHECK_EQ(stats_now().keeps, 0);
}

static void unlock_and_note(void *kept) {
    gort_lock_thread();
    gort_yield();
    gort_unlock_thread();
    note_if_kept(kept);
}

TEST(keeping_and_locking_the_thread_do_not_undo_each_other, "procs=2") {
    bool kept = false;
    CHECK(library_call(unlock_and_note, &kept) && kept);
    gort_lock_thread();
    int64_t thread = test_thread_id();
    CHECK(library_call(nap, NULL));
    gort_waitgroup others = {0};
    spawn_many(&others, 20, nap, NULL);
    gort_waitgroup_wait(&others);
    CHECK_EQ(test_thread_id(), thread);
    gort_unlock_thread();
}

/* ---- Any chain of frames ---- */

struct chain {
    struct test_random random;
    int left, library_at;
    bool kept;
};

static void descend(void *arg);

static OWN_FRAME void with_large_frame(struct chain *chain) {
    volatile char room[70000];
    room[0] = 0;
    descend(chain);
    (void)room[0];
}

static OWN_FRAME void with_realigned_frame(struct chain *chain) {
    _Alignas(64) volatile char aligned[64];
    volatile char sized[chain->left + 1];
    aligned[0] = sized[0] = 0;
    descend(chain);
    (void)aligned[0], (void)sized[0];
}

static OWN_FRAME void descend(void *arg) {
    struct chain *chain = arg;
    int kind = test_random_below(&chain->random, 8);
    if (--chain->left < 0) {
        note_if_kept(&chain->kept);
    } else if (chain->left == chain->library_at) {
        CHECK(library_call(descend, chain));
    } else if (kind == 0) {
        CHECK(plain_call(descend, chain));
    } else if (kind == 1) {
        with_realigned_frame(chain);
    } else if (kind == 2) {
        CHECK_EQ(gort_grow_stack((size_t)256 << 10, (gort_fn)with_large_frame, chain), 0);
    } else if (kind == 3 && chain->left % 4 == 0) {
        CHECK_EQ(gort_grow_stack((size_t)9 << 20, descend, chain), 0);
    } else {
        descend(chain);
    }
    NO_TAIL_CALL();
}

TEST(a_library_is_found_at_any_place_in_any_chain, "procs=1") {
    plain_call = function_of(load("plain"));
    struct chain chain = {.random = test_random_stream(0)};
    for (int round = 0; round < 500; round++) {
        int length = 1 + test_random_below(&chain.random, round % 10 ? 6 : 100);
        chain.left = length;
        chain.library_at = test_random_below(&chain.random, 2 * length);
        descend(&chain);
        CHECK_EQ(chain.kept, chain.library_at < length);
    }
}

static OWN_FRAME void recurse(void *arg) {
    struct chain *chain = arg;
    if (--chain->left > 0) {
        recurse(chain);
    } else {
        note_if_kept(&chain->kept);
    }
    NO_TAIL_CALL();
}

TEST(a_stack_too_deep_to_follow_keeps_its_thread, "procs=1") {
    const int depths[] = {50, 60, 70, 4000, 4200, 4000, 4200};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        struct chain chain = {.left = depths[i]};
        CHECK_EQ(gort_grow_stack((size_t)1 << 20, recurse, &chain), 0);
        CHECK_EQ(chain.kept, depths[i] > 4096);
    }
    CHECK_STR(stats_now().kept_by, "deep recursion");
}

static bool kept_in_coroutine;

static void coroutine(void) {
    note_if_kept(&kept_in_coroutine);
}

TEST(another_coroutines_stack_may_hide_a_library, "procs=1", "native") {
#ifdef __GLIBC__
    static char stack[64 << 10];
    ucontext_t outer;
    ucontext_t inner;
    CHECK_EQ(getcontext(&inner), 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    CHECK_EQ(swapcontext(&outer, &inner), 0);
    CHECK(kept_in_coroutine);
#else
    (void)coroutine;
    test_skip("this C library has no makecontext");
#endif
}

/* ---- Saying so ---- */

static void wait_beneath_library(void *unused) {
    library_call(wait_for_ever, unused);
}

static void wait_under_lock(void *unused) {
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_rdlock(&lock);
    wait_for_ever(unused);
}

TEST(dumps_and_counters_name_the_keeper, "procs=2") {
    CHECK_STR(stats_now().kept_by, "");
    spawn_named("beneath", wait_beneath_library, NULL);
    CHECK_EQ(gort_go(wait_beneath_library, NULL), 0);
    WAIT_UNTIL(stats_now().threads_kept == 2);
    spawn_named("holder", wait_under_lock, NULL);
    WAIT_UNTIL(stats_now().threads_kept == 3);
    CHECK_EQ(stats_now().keeps, 3);
    CHECK_STR(stats_now().kept_by, "libkeep_local.so");
    const char *dump = dump_now();
    CHECK_CONTAINS(entry_with(dump, "\"beneath\""), ", thread kept by libkeep_local.so]");
    CHECK_CONTAINS(entry_with(dump, "\"holder\""), ", thread kept by a pthread lock]");
}

CHILD(keep_many) {
    for (uint64_t count = 1; count <= 1010; count++) {
        if (count == 1000) {
            fputs("one short\n", stderr);
        }
        CHECK_EQ(gort_go(wait_beneath_library, NULL), 0);
        while (stats_now().threads_kept < count) {
            gort_yield();
        }
    }
}

TEST_PLAIN(a_thousand_earn_one_warning, "heavy") {
    struct test_child child = RUN_CHILD(keep_many);
    CHECK_EQ(child.status, 0);
    CHECK_CONTAINS(child.err, "one short\ngort: 1000 parked goroutines each keep a thread, most of "
                              "them for libkeep_local.so");
    CHECK_EQ(test_occurrences(child.err, "keep a thread"), 1);
}
