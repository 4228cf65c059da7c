/* Programs for gdb and perf. */
#include "scenario.h"

#include <stdatomic.h>
#include <unistd.h>

static gort_mutex mutex;
static gort_chan *channel;
static int sockets[2], pipe_ends[2];
static atomic_int started;

OWN_FRAME static void wait_for_lock(void *arg) {
    (void)arg;
    started++;
    gort_mutex_lock(&mutex);
    NO_TAIL_CALL();
}

OWN_FRAME static void wait_for_channel(void *arg) {
    (void)arg;
    volatile int answer = 42;
    started++;
    gort_chan_recv(channel, NULL);
    CHECK_EQ(answer, 42);
}

OWN_FRAME static void wait_for_socket(void *arg) {
    started++;
    gort_read(gort_fd_adopt(sockets[0]), &arg, 1, GORT_FOREVER);
    NO_TAIL_CALL();
}

OWN_FRAME static void wait_for_timer(void *arg) {
    (void)arg;
    started++;
    gort_sleep(AN_HOUR);
    NO_TAIL_CALL();
}

OWN_FRAME static void block_in_read(void *arg) {
    started++;
    CHECK_EQ(read(pipe_ends[0], &arg, 1), 1);
}

OWN_FRAME static void spin(void *arg) {
    (void)arg;
    started++;
    for (;;) {
        __asm__ volatile("");
    }
}

OWN_FRAME static void not_yet(void *arg) {
    (void)arg;
}

OWN_FRAME static void recurse(void *arg) {
    int depth = *(int *)arg - 1;
    if (depth > 0) {
        CHECK_EQ(gort_grow_stack((size_t)80 << 20 >> depth, recurse, &depth), 0);
    } else {
        wait_for_timer(NULL);
    }
    NO_TAIL_CALL();
}

OWN_FRAME static void wait_on_segments(void *arg) {
    (void)arg;
    recurse(&(int){4});
}

OWN_FRAME static void inspect_here(void) {
    NO_TAIL_CALL();
}

/* For 1 P. When the main goroutine runs, the spinner has been preempted. */
static void one_of_each(void) {
    static const gort_fn functions[] = {wait_for_lock,
                                        wait_for_channel,
                                        wait_for_socket,
                                        wait_for_timer,
                                        wait_on_segments,
                                        block_in_read,
                                        spin};
    channel = int_chan(0);
    gort_mutex_lock(&mutex);
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    CHECK_EQ(pipe(pipe_ends), 0);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const char *name = functions[i] == wait_for_timer ? "a \"b\"\n\xff" : NULL;
        CHECK_EQ(gort_go_with(&(gort_attr){.name = name}, functions[i], NULL), 0);
        WAIT_UNTIL(started > (int)i);
    }
    gort_sleep(30 * GORT_MILLISECOND);
    /* More than a P's queue holds. */
    for (int i = 0; i < 300; i++) {
        CHECK_EQ(gort_go(not_yet, NULL), 0);
    }
    inspect_here();
}

OWN_FRAME static void wait_privately(void *arg) {
    wait_for_channel(arg);
    NO_TAIL_CALL();
}

/* Whether the kernel can read a byte at this address. */
static bool is_readable(const void *address) {
    char byte;
    return write(pipe_ends[1], address, 1) == 1 && read(pipe_ends[0], &byte, 1) == 1;
}

static void show_stack_and_wait(void *address) {
    atomic_store((_Atomic(void *) *)address, __builtin_frame_address(0));
    wait_privately(NULL);
    NO_TAIL_CALL();
}

static void packed(void) {
    static _Atomic(void *) stack;
    channel = int_chan(0);
    CHECK_EQ(pipe(pipe_ends), 0);
    CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_PRIVATE_STACK}, show_stack_and_wait, &stack),
             0);
    WAIT_UNTIL(stack && !is_readable(stack));
    inspect_here();
}

OWN_FRAME static void inner(void) {
    burn_cpu(20 * GORT_MILLISECOND);
    gort_yield();
    NO_TAIL_CALL();
}

OWN_FRAME static void outer(void *arg) {
    (void)arg;
    for (int i = 0; i < 3; i++) {
        inner();
    }
}

static void compute(void) {
    run_many(2, outer, NULL);
}

const struct scenario scenarios[] = {
    SCENARIO(one_of_each), SCENARIO(packed), SCENARIO(compute), {0}};
