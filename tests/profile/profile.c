/* Profiles and labels: their errors, and that being profiled changes nothing. */
#include "go.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOR_EACH_KIND(kind) \
    for (int(kind) = GORT_PROFILE_CPU; (kind) <= GORT_PROFILE_GOROUTINE; (kind)++)

static void start_all(const char *path) {
    FOR_EACH_KIND(kind) {
        CHECK_EQ(gort_profile_start(kind, path), 0);
    }
}

static void stop_all(int result) {
    FOR_EACH_KIND(kind) {
        CHECK_EQ(gort_profile_stop(kind), result);
    }
}

TEST(mistakes_are_refused) {
    CHECK_EQ(gort_profile_start(0, "/dev/null"), -EINVAL);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_GOROUTINE + 1, "/dev/null"), -EINVAL);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_CPU, NULL), -EINVAL);
    CHECK_EQ(gort_profile_stop(-1), -EINVAL);
    stop_all(-EINVAL);
    FOR_EACH_KIND(kind) {
        CHECK_EQ(gort_profile_start(kind, "/dev/null/profile"), -ENOTDIR);
        CHECK_EQ(gort_profile_start(kind, "/dev/null"), 0);
        CHECK_EQ(gort_profile_start(kind, "/dev/null"), -EBUSY);
    }
    stop_all(0);
    stop_all(-EINVAL);
}

TEST(a_full_disk_is_an_error_and_no_more) {
    start_all("/dev/full");
    stop_all(-ENOSPC);
    start_all("/dev/null");
    stop_all(0);
}

CHILD(say_done) {
    puts("done");
}

TEST_PLAIN(the_setting_says_what_went_wrong) {
    struct test_child child = RUN_CHILD(say_done, "GORT_PROFILE=cpu=/dev/null/x,mutex=/dev/full");
    CHECK_EQ(child.status, 0);
    CHECK_STR(child.out, "done\n");
    CHECK_CONTAINS(child.err, "cpu profile that GORT_PROFILE asks for to /dev/null/x: Not a dir");
    CHECK_CONTAINS(child.err, "the mutex profile is incomplete: No space left");
    child = RUN_CHILD(say_done, "GORT_PROFILE=heap=/dev/null");
    CHECK_EQ(child.status, 0);
    CHECK_CONTAINS(child.err, "a kind is cpu, block, mutex or goroutine");
}

/* ---- Invisibility ---- */

static _Atomic bool finished;

static void *alternate_work_and_calls(void *unused) {
    for (int i = 0; i < 300; i++) {
        burn_cpu(300 * GORT_MICROSECOND);
        CHECK_EQ(poll(NULL, 0, 1), 0);
    }
    return unused;
}

static void alternate_in_goroutine(void *unused) {
    alternate_work_and_calls(unused);
}

TEST(sampling_interrupts_no_call, "native") {
    CHECK_EQ(gort_profile_start(GORT_PROFILE_CPU, "/dev/null"), 0);
    pthread_t thread = thread_start(alternate_work_and_calls, NULL);
    run_many(3, alternate_in_goroutine, NULL);
    thread_join(thread);
    CHECK_EQ(gort_profile_stop(GORT_PROFILE_CPU), 0);
}

static void load_and_allocate(void *unused) {
    (void)unused;
    for (size_t i = 0; !finished; i++) {
        void *library = dlopen(i % 2 ? "libresolv.so.2" : "libm.so.6", RTLD_NOW);
        void *volatile memory = malloc(1 + i % 100000);
        CHECK_EQ(gort_set_label("round", i % 2 ? "odd" : NULL), 0);
        free(memory);
        if (library) {
            dlclose(library);
        }
    }
}

static void contend(void *mutex) {
    while (!finished) {
        gort_mutex_lock(mutex);
        gort_yield();
        gort_mutex_unlock(mutex);
    }
}

static void spin(void *unused) {
    (void)unused;
    while (!finished) {
    }
}

TEST(preempted_holders_of_libcs_locks_stop_nothing, "native", "procs=1,2,8",
     "GORT_DEBUG=slice=1ms") {
    gort_waitgroup wg = {{0, 0}};
    gort_mutex mutex = {{0}};
    spawn_many(&wg, 3, load_and_allocate, NULL);
    spawn_many(&wg, 3, contend, &mutex);
    spawn(&wg, spin, NULL);
    for (int kind = GORT_PROFILE_CPU; kind <= GORT_PROFILE_MUTEX; kind++) {
        CHECK_EQ(gort_profile_start(kind, "/dev/null"), 0);
    }
    burn_cpu(100 * GORT_MILLISECOND);
    finished = true;
    gort_waitgroup_wait(&wg);
    for (int kind = GORT_PROFILE_CPU; kind <= GORT_PROFILE_MUTEX; kind++) {
        CHECK_EQ(gort_profile_stop(kind), 0);
    }
}

TEST(loops_are_still_preempted, "native", "procs=1") {
    gort_waitgroup wg = {{0, 0}};
    CHECK_EQ(gort_profile_start(GORT_PROFILE_CPU, "/dev/null"), 0);
    spawn_many(&wg, 2, spin, NULL);
    WAIT_UNTIL(stats_now().preemptions >= 20);
    finished = true;
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_profile_stop(GORT_PROFILE_CPU), 0);
}

TEST(profiles_come_and_go_under_load, "procs=1,2,8") {
    gort_waitgroup wg = {{0, 0}};
    gort_mutex mutex = {{0}};
    spawn_many(&wg, 4, contend, &mutex);
    for (int round = 0; round < 10; round++) {
        start_all("/dev/null");
        gort_sleep(BRIEFLY);
        stop_all(0);
    }
    finished = true;
    gort_waitgroup_wait(&wg);
}

static void wait_near_the_limit(void *ch) {
    volatile char frame[12 << 10];
    frame[0] = 1;
    send_int(ch, frame[0]);
}

TEST(a_nearly_full_stack_does_not_overflow, "native", "procs=1") {
    gort_chan *ch = int_chan(0);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_BLOCK, "/dev/null"), 0);
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = 16 << 10}, wait_near_the_limit, ch), 0);
    let_others_park();
    CHECK_EQ(recv_int(ch), 1);
    let_others_park();
    CHECK_EQ(gort_profile_stop(GORT_PROFILE_BLOCK), 0);
}

CHILD(end_abnormally) {
    CHECK(signal(SIGINT, SIG_DFL) != SIG_ERR);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_BLOCK, getenv("FILE")), 0);
    CHECK_EQ(gort_chan_recv_until(int_chan(0), NULL, gort_after(BRIEFLY)), -ETIMEDOUT);
    if (getenv("PANIC")) {
        gort_panic("a bug");
    }
    CHECK_EQ(kill(getpid(), SIGINT), 0);
    gort_sleep(AN_HOUR);
}

static bool was_written(int fd, const char *word) {
    static char text[1 << 16];
    ssize_t size = pread(fd, text, sizeof text, 0);
    return size > 0 && memmem(text, (size_t)size, word, strlen(word));
}

TEST_PLAIN(ctrl_c_and_a_panic_leave_them_written, "native", "procs=2") {
    int block = memfd_create("block", 0), cpu = memfd_create("cpu", 0);
    char file[32], setting[48];
    snprintf(file, sizeof file, "FILE=/dev/fd/%d", block);
    snprintf(setting, sizeof setting, "GORT_PROFILE=cpu=/dev/fd/%d", cpu);
    CHECK_EQ(RUN_CHILD(end_abnormally, file, setting).status, 128 + SIGINT);
    CHECK(was_written(block, "chan receive") && was_written(cpu, "samples"));
    CHECK_EQ(RUN_CHILD(end_abnormally, file, setting, "PANIC=1").status, 2);
    CHECK(was_written(block, "chan receive") && was_written(cpu, "samples"));
}

/* ---- A process that ends while another thread is writing one to a full pipe ---- */

enum { TRACE = 0 }; /* in place of a kind of profile */

static int number_in(const char *variable) {
    return (int)strtol(getenv(variable), NULL, 10);
}

static void *stop_writing(void *unused) {
    int kind = number_in("KIND");
    int result = kind == TRACE ? gort_trace_stop() : gort_profile_stop(kind);
    CHECK(result == 0 || result == -EINVAL); /* the end of the process may have come first */
    return unused;
}

static size_t filler_size;

static void *make_room_later(void *unused) {
    usleep(100000);
    for (char page[4096]; filler_size > 0; filler_size -= sizeof page) {
        CHECK_EQ(read(number_in("PIPE"), page, sizeof page), sizeof page);
    }
    return unused;
}

CHILD_PLAIN(end_during_a_stop) {
    char path[32], page[4096] = {0};
    snprintf(path, sizeof path, "/dev/fd/%d", number_in("PIPE"));
    for (int fd = open(path, O_WRONLY | O_NONBLOCK); write(fd, page, sizeof page) > 0;) {
        filler_size += sizeof page;
    }
    int kind = number_in("KIND");
    CHECK(signal(SIGTERM, SIG_DFL) != SIG_ERR);
    thread_start(make_room_later, NULL);
    CHECK_EQ(kind == TRACE ? gort_trace_start(path) : gort_profile_start(kind, path), 0);
    thread_start(stop_writing, NULL);
    usleep(30000);
    if (getenv("KILL")) {
        CHECK_EQ(raise(SIGTERM), 0);
    }
    exit(0);
}

static void check_stop_is_finished(int kind, const char *way, int status, const char *word) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    char pipe_option[32], kind_option[32];
    snprintf(pipe_option, sizeof pipe_option, "PIPE=%d", ends[0]);
    snprintf(kind_option, sizeof kind_option, "KIND=%d", kind);
    struct test_child child = RUN_CHILD(end_during_a_stop, pipe_option, kind_option, way);
    CHECK_EQ(child.status, status);
    CHECK_STR(child.err, "");
    close(ends[1]);
    static char text[1 << 16];
    ssize_t size = read(ends[0], text, sizeof text);
    CHECK(size > 0 && memmem(text, (size_t)size, word, strlen(word)));
    close(ends[0]);
}

TEST_PLAIN(the_end_of_the_process_waits_for_a_stop_under_way, "native", "procs=2") {
    check_stop_is_finished(TRACE, "EXIT=1", 0, "]");
    check_stop_is_finished(GORT_PROFILE_CPU, "EXIT=1", 0, "samples");
    check_stop_is_finished(GORT_PROFILE_GOROUTINE, "EXIT=1", 0, "goroutine");
    check_stop_is_finished(GORT_PROFILE_BLOCK, "KILL=1", 128 + SIGTERM, "contentions");
}

CHILD(deadlock_while_profiled) {
    start_all("/dev/null");
    gort_chan_recv(NULL, NULL);
}

TEST_PLAIN(a_deadlock_is_still_reported, "native") {
    CHECK_CHILD(deadlock_while_profiled, 2, "all goroutines are asleep");
}

static off_t size_of(int fd) {
    return lseek(fd, 0, SEEK_END);
}

TEST_PLAIN(stopping_the_runtime_finishes_them, "native") {
    int64_t threads = test_thread_count();
    int64_t descriptors = test_descriptor_count();
    for (int round = 0; round < 2; round++) {
        int fds[GORT_PROFILE_GOROUTINE + 1];
        FOR_EACH_KIND(kind) {
            char path[32];
            snprintf(path, sizeof path, "/proc/self/fd/%d", fds[kind] = memfd_create("profile", 0));
            CHECK_EQ(gort_profile_start(kind, path), 0);
        }
        burn_cpu(20 * GORT_MILLISECOND);
        pid_t child = fork();
        if (child == 0) {
            exit(0);
        }
        CHECK_EQ(waitpid(child, NULL, 0), child);
        FOR_EACH_KIND(kind) {
            CHECK_EQ(size_of(fds[kind]), 0);
        }
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
        FOR_EACH_KIND(kind) {
            CHECK_GT(size_of(fds[kind]), 0);
            close(fds[kind]);
        }
    }
    CHECK_EQ(test_descriptor_count(), descriptors);
    while (test_thread_count() != threads) { /* the kernel counts a joined thread a little longer */
        usleep(100);
    }
}

/* ---- Labels ---- */

static const char *dump(void) {
    static char text[64 << 10];
    int fd = memfd_create("dump", 0);
    CHECK_EQ(gort_dump(fd), 0);
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    CHECK_GT(size, 0);
    text[size] = '\0';
    close(fd);
    return text;
}

TEST(labels_are_copied_replaced_and_removed) {
    char value[] = "one";
    CHECK_EQ(gort_set_label("gone", NULL), 0);
    CHECK_EQ(gort_set_label("a", value), 0);
    CHECK_EQ(gort_set_label("b", "\"\n"), 0);
    value[0] = 'x';
    CHECK_CONTAINS(dump(), "] {\"a\": \"one\", \"b\": \"\\\"\\x0a\"}:\n");
    gort_key key;
    for (int i = 0; i < 10; i++) { /* they share a record, which this makes grow */
        CHECK_EQ(gort_key_new(&key, NULL), 0);
    }
    CHECK_EQ(gort_key_set(key, value), 0);
    CHECK_EQ(gort_set_label("a", ""), 0);
    CHECK_EQ(gort_set_label("b", NULL), 0);
    CHECK_CONTAINS(dump(), "] {\"a\": \"\"}:\n");
    CHECK_EQ(gort_set_label("a", NULL), 0);
    CHECK_CONTAINS(dump(), "goroutine 1 [running]:\n");
}

TEST(labels_have_a_limit) {
    char value[1024] = "";
    CHECK_EQ(gort_set_label(NULL, "x"), -EINVAL);
    CHECK_EQ(gort_set_label("", "x"), -EINVAL);
    memset(value, 'v', 1021);
    CHECK_EQ(gort_set_label("k", value), 0);
    value[1021] = 'v';
    CHECK_EQ(gort_set_label("k", value), -E2BIG);
    CHECK_EQ(gort_set_label("j", ""), -E2BIG);
    CHECK_CONTAINS(dump(), "vvv\"...}:\n");
}

static void label_nap_and_end(void *unused) {
    (void)unused;
    CHECK_EQ(gort_set_label("who", "napper"), 0);
    usleep(100);
}

static void start_nappers(void *unused) {
    while (!finished) {
        run_many(4, label_nap_and_end, unused);
    }
}

/* One that is asleep in a call is not stopped, and may wake and end while it is being read. */
TEST(labels_outlast_a_profile_that_is_reading_them) {
    gort_waitgroup wg = {{0, 0}};
    spawn(&wg, start_nappers, NULL);
    for (int round = 0; round < 30; round++) {
        CHECK_EQ(gort_profile_start(GORT_PROFILE_GOROUTINE, "/dev/null"), 0);
        CHECK_EQ(gort_profile_stop(GORT_PROFILE_GOROUTINE), 0);
    }
    finished = true;
    gort_waitgroup_wait(&wg);
}

static void check_then_label(void *unused) {
    (void)unused;
    CHECK_EQ(test_occurrences(dump(), "\"who\""), 1);
    CHECK_EQ(gort_set_label("who", "child"), 0);
}

static void *label_a_thread(void *unused) {
    CHECK_EQ(gort_set_label("who", "thread"), 0);
    return unused;
}

TEST(labels_are_not_inherited_and_end_with_their_owner) {
    CHECK_EQ(gort_set_label("who", "parent"), 0);
    for (int i = 0; i < 3; i++) {
        run_many(1, check_then_label, NULL);
    }
    thread_join(thread_start(label_a_thread, NULL));
}
