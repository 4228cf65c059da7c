/* threads.c: a thread's life, and what is its own. */
#include "common.h"

#include <fenv.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static _Atomic int stage;

static void *wait_for_stage_1(void *result) {
    await_value(&stage, 1);
    return result;
}

static void *check_own_id(void *id) {
    await_value(&stage, 1);
    for (int i = 0; i < 20; i++) {
        CHECK(pthread_equal(pthread_self(), *(pthread_t *)id));
        usleep(10);
    }
#ifdef __GLIBC__
    CHECK_EQ(pthread_join(*(pthread_t *)id, NULL), EDEADLK);
#endif
    return id;
}

TEST_PLAIN(a_thread_has_its_own_id_and_result) {
    pthread_t threads[CROWD];
    for (int i = 0; i < CROWD; i++) {
        threads[i] = start(check_own_id, &threads[i]);
        CHECK(!pthread_equal(threads[i], pthread_self()));
    }
    stage = 1;
    for (int i = 0; i < CROWD; i++) {
        CHECK(finish(threads[i]) == &threads[i]);
    }
}

static void *join_impatiently(void *unused) {
    stage = 0;
    pthread_t thread = start(wait_for_stage_1, (void *)&stage);
    void *result = NULL;
    CHECK_EQ(pthread_tryjoin_np(thread, &result), EBUSY);
    CHECK_WAITS(CLOCK_REALTIME, pthread_timedjoin_np(thread, &result, &limit), ETIMEDOUT);
    stage = 1;
    while (pthread_tryjoin_np(thread, &result) == EBUSY) {
        sched_yield();
    }
    CHECK(result == &stage);
    return unused;
}

TEST_PLAIN(a_join_can_give_up_and_be_made_again) {
    on_main_and_in_thread(join_impatiently);
}

static void *count_once(void *unused) {
    stage++;
    return unused;
}

static void *detach_self(void *unused) {
    OK(pthread_detach(pthread_self()));
    return count_once(unused);
}

TEST_PLAIN(detached_threads_run_and_need_no_join) {
    pthread_attr_t attr;
    OK(pthread_attr_init(&attr));
    OK(pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED));
    for (int i = 1; i <= 20; i++) {
        pthread_t thread;
        OK(pthread_create(&thread, &attr, count_once, NULL));
        OK(pthread_detach(start(count_once, NULL)));
        start(detach_self, NULL);
        await_value(&stage, 3 * i);
    }
    OK(pthread_attr_destroy(&attr));
}

/* ---- Ending ---- */

static char events[16];
static pthread_key_t key;

static void note(void *letter) {
    usleep(100); /* so that a join that does not wait for this is caught */
    events[strlen(events)] = *(const char *)letter;
}

__attribute__((noinline)) static void exit_from_within(void) {
    pthread_cleanup_push(note, "b");
    pthread_exit(events);
    pthread_cleanup_pop(0);
}

static void *exit_with_handlers(void *unused) {
    OK(pthread_setspecific(key, "d"));
    pthread_cleanup_push(note, "c");
    pthread_cleanup_push(note, "-");
    pthread_cleanup_pop(0);
    pthread_cleanup_push(note, "a");
    pthread_cleanup_pop(1);
    exit_from_within();
    pthread_cleanup_pop(0);
    return unused;
}

TEST_PLAIN(exit_runs_handlers_and_then_destructors_before_the_join_returns) {
    OK(pthread_key_create(&key, note));
    CHECK(in_thread(exit_with_handlers, NULL) == events);
    CHECK_STR(events, "abcd");
}

static pthread_t main_thread;

static void *outlive_main(void *unused) {
    CHECK(finish(main_thread) == events);
    printf("after %s\n", events);
    return unused;
}

CHILD_PLAIN(main_exits_first) {
    main_thread = pthread_self();
    OK(pthread_key_create(&key, note));
    start(outlive_main, NULL);
    exit_with_handlers(NULL);
}

TEST_PLAIN(the_process_outlives_the_exit_of_main, "native") {
    struct test_child child = RUN_CHILD(main_exits_first);
    CHECK_EQ(child.status, 0);
    CHECK_STR(child.out, "after abcd\n");
}

/* ---- Keys ---- */

static void *keep_own_value(void *unused) {
    int own;
    CHECK(pthread_getspecific(key) == NULL);
    OK(pthread_setspecific(key, &own));
    for (int i = 0; i < 20; i++) {
        usleep(10);
        CHECK(pthread_getspecific(key) == &own);
    }
    OK(pthread_setspecific(key, NULL));
    return unused;
}

TEST_PLAIN(each_thread_has_its_own_value) {
    OK(pthread_key_create(&key, NULL));
    in_crowd(keep_own_value, NULL);
}

static void must_not_run(void *unused) {
    FAIL("the destructor of a deleted key was given %p", unused);
}

static void *use_up_keys(void *unused) {
    for (int i = 0; i < 3000; i++) {
        pthread_key_t brief;
        OK(pthread_key_create(&brief, must_not_run));
        CHECK(pthread_getspecific(brief) == NULL);
        OK(pthread_setspecific(brief, &key));
        OK(pthread_key_delete(brief));
    }
    return unused;
}

TEST_PLAIN(a_deleted_key_is_reused_without_its_values) {
    on_main_and_in_thread(use_up_keys);
}

static void set_again(void *value) {
    CHECK(pthread_getspecific(key) == NULL);
    stage++;
    OK(pthread_setspecific(key, value));
}

static void *set_key(void *value) {
    OK(pthread_setspecific(key, value));
    return NULL;
}

TEST_PLAIN(destructors_are_called_in_rounds) {
    OK(pthread_key_create(&key, set_again));
    in_thread(set_key, &key);
    CHECK_EQ(stage, PTHREAD_DESTRUCTOR_ITERATIONS);
}

/* ---- Once ---- */

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int initialisations;

static void initialise(void) {
    usleep(1000);
    initialisations++;
}

static void *need_initialising(void *unused) {
    OK(pthread_once(&once, initialise));
    CHECK_EQ(initialisations, 1);
    return unused;
}

TEST_PLAIN(once_runs_once_and_the_others_wait) {
    in_crowd(need_initialising, NULL);
}

static void exit_at_once(void) {
    pthread_exit(NULL);
}

static void *fail_to_initialise(void *unused) {
    pthread_once(&once, exit_at_once);
    return unused;
}

TEST_PLAIN(an_exit_in_once_leaves_it_to_the_next) {
    in_thread(fail_to_initialise, NULL);
    need_initialising(NULL);
}

/* ---- What else is a thread's own ---- */

static void *check_names(void *unused) {
    char name[16];
    OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_STR(name, "parent");
    CHECK_EQ(pthread_setname_np(pthread_self(), "sixteen letters!"), ERANGE);
    OK(pthread_setname_np(pthread_self(), "child"));
    usleep(100);
    OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_STR(name, "child");
    CHECK_EQ(pthread_getname_np(pthread_self(), name, 4), ERANGE);
    return unused;
}

TEST_PLAIN(names_are_inherited_and_then_separate) {
    OK(pthread_setname_np(pthread_self(), "parent"));
    in_thread(check_names, NULL);
    char name[16];
    OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_STR(name, "parent");
}

static void *fill_stack(void *size) {
    volatile char room[(size_t)size];
    for (size_t i = (size_t)size; i > 0; i -= 4096) {
        room[i - 1] = 1;
    }
    return room[4095] ? size : NULL;
}

TEST_PLAIN(a_stack_is_as_large_as_was_asked, "native") {
    for (size_t size = 64 << 10; size <= 16 << 20; size *= 16) {
        pthread_attr_t attr;
        OK(pthread_attr_init(&attr));
        OK(pthread_attr_setstacksize(&attr, size));
        pthread_t thread;
        OK(pthread_create(&thread, &attr, fill_stack, (void *)(size / 4 * 3)));
        CHECK(finish(thread) != NULL);
        OK(pthread_attr_destroy(&attr));
    }
}

static void *check_rounding(void *unused) {
    CHECK_EQ(fegetround(), FE_UPWARD);
    return unused;
}

TEST_PLAIN(the_rounding_mode_is_inherited) {
    in_thread(count_once, NULL);
    OK(fesetround(FE_UPWARD));
    in_thread(check_rounding, NULL);
}

static void *change_cancel_state(void *unused) {
    int old;
    OK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old));
    CHECK_EQ(old, PTHREAD_CANCEL_ENABLE);
    usleep(100);
    OK(pthread_setcancelstate(old, &old));
    CHECK_EQ(old, PTHREAD_CANCEL_DISABLE);
    CHECK_EQ(pthread_setcancelstate(99, &old), EINVAL);
    return unused;
}

TEST_PLAIN(the_cancel_state_is_remembered) {
    in_crowd(change_cancel_state, NULL);
}

static void *keep_kernel_id(void *unused) {
    long id = syscall(SYS_gettid);
    for (int i = 0; i < 20; i++) {
        usleep(10);
        CHECK_EQ(test_thread_id(), id);
    }
    static _Atomic long ids[CROWD];
    int own = stage++;
    ids[own] = id;
    await_value(&stage, CROWD);
    for (int i = 0; i < CROWD; i++) {
        CHECK(i == own || ids[i] != id);
    }
    return unused;
}

TEST_PLAIN(the_kernels_id_is_a_threads_own) {
    in_crowd(keep_kernel_id, NULL);
}

static void *keep_locale(void *unused) {
    CHECK(uselocale((locale_t)0) == LC_GLOBAL_LOCALE);
    locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    uselocale(own);
    for (int i = 0; i < 20; i++) {
        usleep(10);
        CHECK(uselocale((locale_t)0) == own);
    }
    uselocale(LC_GLOBAL_LOCALE);
    freelocale(own);
    return unused;
}

TEST_PLAIN(a_locale_is_a_threads_own) {
    in_crowd(keep_locale, NULL);
}

/* ---- Forking ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void await_success(pid_t child) {
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

TEST_PLAIN(a_daemon_can_fork_before_its_first_thread, "native") {
    OK(pthread_key_create(&key, NULL));
    keep_own_value(NULL);
    need_initialising(NULL);
    OK(pthread_mutex_lock(&mutex));
    OK(pthread_mutex_unlock(&mutex));
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    OK(pthread_cond_broadcast(&cond));
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    OK(pthread_rwlock_wrlock(&rwlock));
    OK(pthread_rwlock_unlock(&rwlock));
    pid_t child = fork();
    if (child == 0) {
        in_crowd(keep_own_value, NULL);
        _exit(0);
    }
    await_success(child);
}

static void *pass_through_mutex(void *unused) {
    OK(pthread_mutex_lock(&mutex));
    OK(pthread_mutex_unlock(&mutex));
    return unused;
}

static void *fork_holding_mutex(void *unused) {
    OK(pthread_mutex_lock(&mutex));
    pthread_t waiter = start(pass_through_mutex, NULL);
    usleep(2000);
    pid_t child = fork();
    OK(pthread_mutex_unlock(&mutex));
    if (child == 0) {
        pass_through_mutex(NULL);
        OK(usleep(100));
        _exit(0);
    }
    await_success(child);
    finish(waiter);
    return unused;
}

TEST_PLAIN(the_child_of_a_later_fork_can_unlock_and_sleep, "native") {
    on_main_and_in_thread(fork_holding_mutex);
}
