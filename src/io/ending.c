#include "io/ending.h"

#include "os/io.h"

/* A connection that times out gives the last error that ICMP brought, if there was one. EPIPE says
 * nothing of the input, which the peer may have ended well. */
static bool is_final(ssize_t result) {
    switch (-result) {
    case EACCES:
    case ECONNABORTED:
    case ECONNREFUSED:
    case ECONNRESET:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENETDOWN:
    case ENETUNREACH:
    case ENONET:
    case ENOPROTOOPT:
    case EPROTO:
        return true;
    default:
        return false;
    }
}

/* Notes the result, and returns the usage as it is then. */
static struct usage note(struct descriptor *d, ssize_t result, bool *is_being_written) {
    struct g *self = gort__enter();
    gort__lock(&d->lock, RANK_FD);
    if (is_final(result) && d->usage.failure == 0) {
        d->usage.failure = (int16_t)result;
    }
    d->usage.input_ended |= result == 0;
    struct usage usage = d->usage;
    *is_being_written = d->turns_taken & GORT_WRITABLE;
    gort__descriptor_unlock(d);
    gort__leave(self);
    return usage;
}

static bool has_hung_up(int os_fd) {
    struct pollfd entry = {.fd = os_fd};
    return gort__os_poll(&entry, 1) > 0 && (entry.revents & POLLHUP);
}

/* A write that is under way may have been given the error, and have yet to note it. After a hang-up
 * it cannot last, so the reader waits for it by asking for its turn. */
static ssize_t confirm_end(struct call *call) {
    struct descriptor *d = call->d;
    bool is_being_written;
    struct usage usage = note(d, 0, &is_being_written);
    if (usage.failure == 0 && is_being_written && has_hung_up(d->is.os_fd)) {
        int error = gort__call_await_writer(call);
        return error ? error : note(d, 0, &is_being_written).failure;
    }
    return usage.failure;
}

ssize_t gort__note_ending(struct call *call, ssize_t result) {
    bool reads = call->directions == GORT_READABLE;
    if (call->d->is.kind > KIND_STREAM || (result == 0 && !reads)) {
        return result;
    }
    if (result == 0) {
        return confirm_end(call);
    }
    result = result == -ETIMEDOUT ? -ECONNABORTED : result;
    int failure = note(call->d, result, &(bool){false}).failure;
    return result == -EPIPE && failure != 0 && failure != -ECONNRESET ? failure : result;
}
