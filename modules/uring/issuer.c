/* issuer.c: the thread that makes all of one ring's system calls.
 *
 * The runtime's own threads cannot make them. The kernel ties a request to the thread that
 * submitted it: it cancels the request if that thread retires, and interrupts the thread to
 * complete it or to close the ring, which another goroutine's epoll_wait would see as EINTR. A
 * goroutine locked to its thread would avoid both, but would need a P for every batch, and at the
 * thread limit could hold the thread that its callers need.
 *
 * Each round is one system call, which submits all that was posted during the round before. So
 * batches grow with the load, and a lone request waits for no other.
 *
 * Each ring also has a goroutine, the courier. It wakes the callers of a batch from a P, where that
 * takes no system call; a thread that woke them one by one would wake a P for nearly each. And it
 * waits for the thread's end, so that gort_runtime_stop does too. */
#include "issuer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The largest batch. It does not limit the operations in flight, since the kernel keeps the
 * completions for which the ring has no room. */
enum { ENTRIES = 256 };

/* Long beside the time that it takes to open a ring, and short for gort_runtime_stop and the report
 * of a deadlock, which wait for it. */
#define IDLE_TIME (50 * GORT_MILLISECOND)

/* How long a batch is left for the courier, which may have no P or no thread to run on. */
#define COURIER_PATIENCE GORT_MILLISECOND

struct issuer {
    /* Shared with the opener, and with the courier, which frees it. */
    gort_waitgroup opened; /* guards `error` */
    gort_waitgroup in_use; /* by the opener; guards `thread` and `has_thread` */
    gort_chan *summons;    /* to the courier; closed when the thread has finished */
    /* Completed requests, which belong to whoever takes them by an exchange. */
    _Atomic(struct request *) outbox;
    int error;
    pthread_t thread;
    bool has_thread;

    /* The thread's own. A ring that has closed may be opened again before this one has ended. */
    struct ring *ring;
    struct io_uring uring;
    int bell;
    bool is_listening;       /* the kernel is polling the bell */
    struct request *backlog; /* taken from the inbox and not yet submitted, oldest first */
    size_t in_flight;
};

/* ---- Rounds ---- */

/* Every write to the bell completes this poll again, so nobody needs to read it. */
static void listen_to_bell(struct issuer *issuer) {
    struct io_uring_sqe *entry = issuer->is_listening ? NULL : io_uring_get_sqe(&issuer->uring);
    if (entry) {
        io_uring_prep_poll_multishot(entry, issuer->bell, POLLIN);
        io_uring_sqe_set_data(entry, NULL);
        issuer->is_listening = true;
    }
}

/* Returns the oldest first, so that a cancellation follows what it cancels. */
static struct request *take_inbox(struct ring *ring) {
    struct request *oldest = NULL;
    for (struct request *request = atomic_exchange(&ring->inbox, NULL), *next; request;
         request = next) {
        next = request->next;
        request->next = oldest;
        oldest = request;
    }
    return oldest;
}

static void fill_batch(struct issuer *issuer) {
    if (!issuer->backlog) {
        issuer->backlog = take_inbox(issuer->ring);
    }
    struct io_uring_sqe *entry;
    while (issuer->backlog && (entry = io_uring_get_sqe(&issuer->uring))) {
        *entry = issuer->backlog->operation;
        io_uring_sqe_set_data(entry, issuer->backlog);
        issuer->backlog = issuer->backlog->next;
        issuer->in_flight++;
    }
}

/* Submits the batch. Then, unless there is more to submit, waits for a completion or the bell.
 * Returns -ETIME if the ring has been idle. */
static int enter_kernel(struct issuer *issuer) {
    struct ring *ring = issuer->ring;
    struct request *empty = NULL, *asleep = ISSUER_ASLEEP(ring);
    if (issuer->backlog || !issuer->is_listening ||
        !atomic_compare_exchange_strong(&ring->inbox, &empty, asleep)) {
        return io_uring_submit_and_get_events(&issuer->uring);
    }
    bool awaits_courier = atomic_load(&issuer->outbox) != NULL;
    struct __kernel_timespec limit = {.tv_nsec = awaits_courier ? COURIER_PATIENCE : IDLE_TIME};
    struct io_uring_cqe *first;
    int result = issuer->in_flight > 0 && !awaits_courier
                     ? io_uring_submit_and_wait(&issuer->uring, 1)
                     : io_uring_submit_and_wait_timeout(&issuer->uring, &first, 1, &limit, NULL);
    atomic_compare_exchange_strong(&ring->inbox, &asleep, NULL);
    return result == -ETIME && awaits_courier ? 0 : result;
}

/* Returns the request that this finishes, or NULL. A send without copying completes twice: with its
 * result, and when the buffer is free. */
static struct request *complete(struct issuer *issuer, const struct io_uring_cqe *completion) {
    struct request *request = io_uring_cqe_get_data(completion);
    bool is_last = !(completion->flags & IORING_CQE_F_MORE);
    if (!request) {
        issuer->is_listening = !is_last;
    } else if (!(completion->flags & IORING_CQE_F_NOTIF)) {
        request->result = completion->res;
    }
    return is_last ? request : NULL;
}

/* Returns the requests that have finished, in that order. */
static struct request *reap(struct issuer *issuer) {
    struct request *first = NULL, **end = &first;
    unsigned head, count = 0;
    struct io_uring_cqe *completion;
    io_uring_for_each_cqe(&issuer->uring, head, completion) {
        struct request *request = complete(issuer, completion);
        if (request) {
            *end = request;
            end = &request->next;
            issuer->in_flight--;
        }
        count++;
    }
    *end = NULL;
    io_uring_cq_advance(&issuer->uring, count);
    return first;
}

static void wake_callers(struct request *request) {
    for (struct request *next; request; request = next) {
        next = request->next;
        gort_chan_send(request->finished, &request);
    }
}

/* The thread itself wakes a lone caller, and a batch that the courier has left for a round. */
static void hand_back(struct issuer *issuer, struct request *finished) {
    bool is_batch = finished && finished->next;
    wake_callers(atomic_exchange(&issuer->outbox, is_batch ? finished : NULL));
    if (is_batch) {
        gort_chan_send_until(issuer->summons, NULL, GORT_NO_WAIT);
    } else {
        wake_callers(finished);
    }
}

static bool try_to_close(struct ring *ring) {
    long alone = 1;
    return atomic_compare_exchange_strong(&ring->users, &alone, 0);
}

static void serve(struct issuer *issuer) {
    int result;
    do {
        listen_to_bell(issuer);
        fill_batch(issuer);
        result = enter_kernel(issuer);
        hand_back(issuer, reap(issuer));
        if (result == -EAGAIN || result == -ENOMEM) {
            gort_sleep(GORT_MILLISECOND); /* the kernel is short of memory; the batch stays */
        } else if (result < 0 && result != -ETIME && result != -EINTR && result != -EBUSY) {
            /* No caller could be told that its buffers are free. */
            gort_panic("gort-uring: a ring that was working has failed: %s", strerror(-result));
        }
    } while (result != -ETIME || !try_to_close(issuer->ring));
}

/* ---- Opening and closing ---- */

/* Like the core, this keeps no descriptor where a program may redirect a standard stream. */
static int avoid_standard_streams(int *os_fd) {
    if (*os_fd > STDERR_FILENO) {
        return 0;
    }
    int moved = fcntl(*os_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved < 0) {
        return -EMFILE;
    }
    close(*os_fd);
    *os_fd = moved;
    return 0;
}

/* It submits once, since a filter may allow a ring to be made and not to be used. */
static int open_bell(struct issuer *issuer) {
    issuer->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (issuer->bell < 0) {
        return -errno;
    }
    int result = avoid_standard_streams(&issuer->bell);
    if (result == 0) {
        listen_to_bell(issuer);
        result = io_uring_submit(&issuer->uring);
    }
    if (result < 0) {
        close(issuer->bell);
        return result;
    }
    return 0;
}

/* A ring may be mapped where one that has closed was. liburing does that by raw system calls, so
 * without this step on both sides ThreadSanitizer sees two threads race for one queue. */
static void order_mappings(void) {
    static atomic_uint changes;
    atomic_fetch_add(&changes, 1);
}

static void close_queues(struct issuer *issuer) {
    order_mappings();
    io_uring_queue_exit(&issuer->uring);
}

static int open_ring(struct issuer *issuer) {
    int error = io_uring_queue_init(ENTRIES, &issuer->uring,
                                    IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                                        IORING_SETUP_SUBMIT_ALL);
    if (error) {
        return error;
    }
    order_mappings();
    error = avoid_standard_streams(&issuer->uring.ring_fd);
    issuer->uring.enter_ring_fd = issuer->uring.ring_fd;
    error = error ? error : open_bell(issuer);
    if (error) {
        close_queues(issuer);
        return error;
    }
    issuer->ring->bell = issuer->bell;
    atomic_store(&issuer->ring->users, 2); /* with the opener; see join_if_open() */
    return 0;
}

static void *run_thread(void *arg) {
    struct issuer *issuer = arg;
    /* It takes none of the program's signals, and an operation's SIGPIPE ends nothing. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_setname_np(pthread_self(), "gort-uring");

    issuer->error = open_ring(issuer);
    gort_waitgroup_done(&issuer->opened);
    if (issuer->error == 0) {
        serve(issuer);
        close_queues(issuer);
        close(issuer->bell);
    }
    gort_chan_close(issuer->summons);
    return NULL;
}

static void run_courier(void *arg) {
    struct issuer *issuer = arg;
    while (gort_chan_recv(issuer->summons, NULL) == 0) {
        wake_callers(atomic_exchange(&issuer->outbox, NULL));
    }
    gort_waitgroup_wait(&issuer->in_use);
    if (issuer->has_thread) {
        pthread_join(issuer->thread, NULL);
    }
    gort_chan_release(issuer->summons);
    free(issuer);
}

static int start_thread(struct issuer *issuer) {
    gort_waitgroup_add(&issuer->opened, 1);
    int error = pthread_create(&issuer->thread, NULL, run_thread, issuer);
    if (error) {
        gort_chan_close(issuer->summons);
        return -EAGAIN;
    }
    issuer->has_thread = true;
    gort_waitgroup_wait(&issuer->opened);
    return issuer->error;
}

int gort__issuer_start(struct ring *ring) {
    struct issuer *issuer = calloc(1, sizeof *issuer);
    if (!issuer) {
        return -ENOMEM;
    }
    issuer->ring = ring;
    issuer->summons = gort_chan_new(0, 1);
    gort_waitgroup_add(&issuer->in_use, 1);
    /* It is urgent because any of the callers may be. */
    gort_attr courier = {.name = "gort-uring", .flags = GORT_URGENT};
    int error = issuer->summons ? gort_go_with(&courier, run_courier, issuer) : -ENOMEM;
    if (error) {
        gort_chan_release(issuer->summons);
        free(issuer);
        return error;
    }
    error = start_thread(issuer);
    gort_waitgroup_done(&issuer->in_use);
    return error;
}
