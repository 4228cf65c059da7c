/* perform.c: one operation, from its caller's side: waiting for it, and taking it back. */
#include "perform.h"

#include "gort-uring.h"

/* Frames of over 3 KiB are never packed (docs/stacks.md). */
enum { TOO_BIG_TO_PACK = 3 * 1024 + 1 };

/* IORING_TIMEOUT_MULTISHOT, which liburing 2.3 does not have. */
enum { TIMEOUT_MULTISHOT = 1 << 6 };

/* The kernel misses a request that is between two of its queues, so it is asked again after this
 * long. The pause doubles, since a disk that has begun cannot be stopped however often one asks. */
#define FIRST_PAUSE GORT_MILLISECOND
#define LONGEST_PAUSE GORT_SECOND

/* Returns once both the request and every cancellation of it have come back. */
static void take_back(struct ring *ring, struct request *request) {
    gort_ctx *ctx = gort_ctx_swap(NULL);
    struct request cancel = {.finished = request->finished}, *back = NULL;
    io_uring_prep_cancel(&cancel.operation, request, 0);
    for (gort_duration pause = FIRST_PAUSE; back != request;) {
        gort__ring_post(ring, &cancel);
        gort_chan_recv(request->finished, &back);
        if (back == request) {
            gort_chan_recv(request->finished, NULL);
        } else {
            gort_chan_recv_until(request->finished, &back, gort_after(pause));
            pause = pause < LONGEST_PAUSE ? 2 * pause : pause;
        }
    }
    gort_ctx_swap(ctx);
}

static int post_and_wait(struct ring *ring, struct request *request, gort_time deadline) {
    /* The issuer and the kernel use the caller's locals while it is parked. */
    char ballast[TOO_BIG_TO_PACK];
    gort__ring_post(ring, request);
    int gave_up = gort_chan_recv_until(request->finished, NULL, deadline);
    if (gave_up) {
        take_back(ring, request);
    }
    __asm__ volatile("" : : "r"(ballast) : "memory");
    bool was_stopped = gave_up && (request->result == -ECANCELED || request->result == -EINTR);
    return was_stopped ? gave_up : request->result;
}

int gort__uring_may_start(gort_time deadline) {
    if (deadline.ns == GORT_NO_WAIT.ns) {
        return -EAGAIN;
    }
    return gort_ctx_error(gort_ctx_current()) ? -ECANCELED : 0;
}

int gort__uring_try(const struct io_uring_sqe *operation, gort_time deadline, int *result) {
    struct ring *ring;
    int error = gort__ring_join(&ring);
    if (error) {
        return error;
    }
    /* There is room for the request and one cancellation. */
    gort_chan *finished = gort_chan_new(sizeof(void *), 2);
    if (finished) {
        struct request request = {.operation = *operation, .finished = finished};
        *result = post_and_wait(ring, &request, deadline);
    }
    gort__ring_leave(ring);
    error = finished ? 0 : -ENOMEM;
    gort_chan_release(finished);
    return error;
}

/* A link or a drain would involve strangers' operations, and a shared ring has no registered files
 * or buffers. That also rules out the multishot reads, which need registered buffers. */
static bool stands_alone_with_one_result(const struct io_uring_sqe *operation) {
    if (operation->flags & ~IOSQE_ASYNC) {
        return false;
    }
    switch (operation->opcode) {
    case IORING_OP_ACCEPT:
        return !(operation->ioprio & IORING_ACCEPT_MULTISHOT);
    case IORING_OP_POLL_ADD:
        return !(operation->len & IORING_POLL_ADD_MULTI);
    case IORING_OP_TIMEOUT:
        return !(operation->timeout_flags & TIMEOUT_MULTISHOT);
    default:
        return true;
    }
}

int gort_uring_perform(const struct io_uring_sqe *operation, gort_time deadline) {
    if (!operation || !stands_alone_with_one_result(operation)) {
        return -EINVAL;
    }
    int result = 0;
    int error = gort__uring_may_start(deadline);
    error = error ? error : gort__uring_try(operation, deadline, &result);
    return error ? error : result;
}
