/* threads.c: goroutines that keep their thread, and threads that are not gort's. Any system call
 * here may be interrupted by a stop of the world. */
#include "../preempt/spinning.h"
#include "soak.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Preemption ---- */

static _Thread_local volatile uint64_t thread_mark;

/* Registers, errno and thread-locals must all be as it left them. */
static void spin_and_count(const atomic_bool *stop) {
    uint64_t id = gort_id();
    uint64_t laps = 0;
    double halves = 0;
    thread_mark = id;
    errno = EDOM;
    for (; !atomic_load_explicit(stop, memory_order_relaxed); laps++) {
        halves += 0.5;
    }
    CHECK(halves * 2 == (double)laps);
    CHECK_EQ(thread_mark, id);
    CHECK_EQ(errno, EDOM);
}

static void spin_with_checkpoints(const atomic_bool *stop) {
    while (!*stop) {
        gort_checkpoint();
    }
}

/* Nearly always inside the runtime, but never at a call that may park. */
static void spin_in_gort(const atomic_bool *stop) {
    while (!*stop) {
        gort_chan_release(int_chan(1));
    }
}

void spin(struct test_random *random) {
    static const spin_fn kinds[] = {spin_and_count, spin_with_checkpoints, spin_in_gort};
    struct spinners spinners = {.spin = kinds[test_random_below(random, COUNT_OF(kinds))]};
    int count = between(random, 1, 3);
    spawn_many(&spinners.wg, count, spinner_main, &spinners);
    WAIT_UNTIL(spinners.started == count);
    gort_sleep(a_moment(random));
    spinners_stop(&spinners);
}

struct shared_heap {
    pthread_mutex_t lock;
    unsigned char *block; /* each byte holds the low byte of the size */
    size_t size;
};

/* May be preempted holding a pthread lock, or one of malloc's. */
static void swap_blocks(void *shared, struct test_random *random) {
    struct shared_heap *heap = shared;
    for (int i = 1 << between(random, 0, 13); i > 0; i--) {
        size_t size = (size_t)between(random, 1, 4000);
        CHECK_EQ(pthread_mutex_lock(&heap->lock), 0);
        CHECK(!heap->block || heap->block[heap->size - 1] == (unsigned char)heap->size);
        free(heap->block);
        heap->block = malloc(size);
        CHECK(heap->block != NULL);
        memset(heap->block, (unsigned char)size, size);
        heap->size = size;
        CHECK_EQ(pthread_mutex_unlock(&heap->lock), 0);
    }
}

void share_libc(struct test_random *random) {
    struct shared_heap heap = {.lock = PTHREAD_MUTEX_INITIALIZER};
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 4), random, swap_blocks, &heap);
    gort_waitgroup_wait(&wg);
    free(heap.block);
}

/* ---- Blocking ---- */

struct blockers {
    int pipe[2];
    gort_waitgroup started;
    atomic_int sum;
};

static void block_in_read(void *shared, struct test_random *random) {
    struct blockers *blockers = shared;
    bool announces = one_in(random, 2);
    unsigned char byte = 0;
    gort_waitgroup_done(&blockers->started);
    if (announces) {
        gort_syscall_enter();
    }
    while (read(blockers->pipe[0], &byte, 1) != 1) {
        CHECK_EQ(errno, EINTR);
    }
    if (announces) {
        gort_syscall_exit();
    } else if (one_in(random, 2)) { /* so that it goes on, perhaps without a P */
        fork_and_join(random);
    } else if (one_in(random, 8)) {
        burn_cpu(5 * a_moment(random));
    }
    blockers->sum += byte;
}

void block(struct test_random *random) {
    struct blockers blockers = {0};
    gort_waitgroup wg = {{0}};
    int count = between(random, 1, 6);
    CHECK_EQ(pipe(blockers.pipe), 0);
    gort_waitgroup_add(&blockers.started, count);
    start_members(&wg, count, random, block_in_read, &blockers);
    gort_waitgroup_wait(&blockers.started);
    for (int i = 1; i <= count; i++) {
        maybe_pause(random);
        CHECK_EQ(write(blockers.pipe[1], &(unsigned char){(unsigned char)i}, 1), 1);
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(blockers.sum, count * (count + 1) / 2);
    CHECK_EQ(close(blockers.pipe[0]), 0);
    CHECK_EQ(close(blockers.pipe[1]), 0);
}

/* Most return at once, some sleep, and a few compute in between. */
static void make_calls(void *shared, struct test_random *random) {
    (void)shared;
    for (int i = 1 << between(random, 0, 8); i > 0; i--) {
        gort_syscall_enter();
        if (one_in(random, 8)) {
            usleep((useconds_t)(a_moment(random) / 8000));
        }
        CHECK_EQ(close(-1), -1);
        gort_syscall_exit();
        CHECK_EQ(errno, EBADF);
        if (one_in(random, 64)) {
            burn_cpu(a_moment(random));
        }
        maybe_pause(random);
    }
}

void announce_calls(struct test_random *random) {
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 6), random, make_calls, NULL);
    gort_waitgroup_wait(&wg);
}

/* ---- Cancelled calls ---- */

struct call {
    int sockets[2];
    bool polls;
    ssize_t count;
};

/* As a library would, it tries again after EINTR and gives up on any other error. */
static void receive_a_byte(void *arg) {
    struct call *call = arg;
    struct pollfd entry = {call->sockets[0], POLLIN, 0};
    do {
        call->count = call->polls && poll(&entry, 1, -1) < 0 ? -1 : read(entry.fd, &(char){0}, 1);
    } while (call->count < 0 && errno == EINTR);
    CHECK(call->count == 1 || errno == ECANCELED);
}

static void send_a_byte(void *shared, struct test_random *random) {
    gort_sleep(a_moment(random));
    CHECK_EQ(write(((struct call *)shared)->sockets[1], "x", 1), 1);
}

/* If a byte is sent, it races with the deadline. What the call did not take must still be there. */
static void call_until_cancelled(void *shared, struct test_random *random) {
    (void)shared;
    struct call call = {.polls = one_in(random, 2), .count = -1};
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, call.sockets), 0);
    gort_waitgroup wg = {{0}};
    bool is_sent = one_in(random, 2);
    start_members(&wg, is_sent, random, send_a_byte, &call);
    {
        GORT_WITH_DEADLINE(gort_after(a_moment(random)));
        int result = gort_call_cancellable(receive_a_byte, &call);
        CHECK(result == -ECANCELED || (result == 0 && call.count == 1));
    }
    if (is_sent && call.count != 1) {
        CHECK_EQ(gort_os_fd_wait(call.sockets[0], GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(close(call.sockets[0]), 0);
    CHECK_EQ(close(call.sockets[1]), 0);
}

void cancel_calls(struct test_random *random) {
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 0, 4), random, call_until_cancelled, NULL);
    call_until_cancelled(NULL, random);
    gort_waitgroup_wait(&wg);
}

/* ---- Locked, kept and plain threads ---- */

static void do_something_that_parks(struct test_random *random) {
    static activity_fn *const kinds[] = {rally, use_timers, wait_on_conditions, interrupt_reads};
    kinds[test_random_below(random, COUNT_OF(kinds))](random);
}

static void park_and_stay(struct test_random *random) {
    int64_t thread = test_thread_id();
    thread_mark = gort_id();
    do_something_that_parks(random);
    gort_yield();
    CHECK_EQ(test_thread_id(), thread);
    CHECK_EQ(thread_mark, gort_id());
}

static void stay_on_one_thread(void *shared, struct test_random *random) {
    (void)shared;
    gort_lock_thread();
    park_and_stay(random);
    if (!one_in(random, 3)) { /* or else the thread ends with it */
        gort_unlock_thread();
    }
}

void lock_threads(struct test_random *random) {
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 3), random, stay_on_one_thread, NULL);
    gort_waitgroup_wait(&wg);
}

static int compare_slowly(const void *a, const void *b) {
    (void)b;
    park_and_stay(*(struct test_random *const *)a);
    return 0;
}

/* Parks beneath libc, if that is a shared library, or else holding a lock that knows its owner. */
static void be_kept(void *shared, struct test_random *random) {
    if (LIBC_IS_SHARED && one_in(random, 2)) {
        struct test_random *pair[] = {random, random};
        qsort(pair, COUNT_OF(pair), sizeof *pair, compare_slowly);
    } else {
        CHECK_EQ(one_in(random, 2) ? pthread_rwlock_rdlock(shared) : pthread_rwlock_wrlock(shared),
                 0);
        park_and_stay(random);
        CHECK_EQ(pthread_rwlock_unlock(shared), 0);
    }
}

void keep_threads(struct test_random *random) {
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 4), random, be_kept, &lock);
    gort_waitgroup_wait(&wg);
}

static void *call_and_end(void *random) {
    do_something_that_parks(random);
    return NULL;
}

void call_from_new_threads(struct test_random *random) {
    thread_join(thread_start(call_and_end, random));
}
