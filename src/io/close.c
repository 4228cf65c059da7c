/* close.c: gort_close, which sees to it that a TCP connection's output is delivered (closing.h). */
#include "io/descriptor.h"
#include "io/linger.h"
#include "os/fd.h"
#include "os/io.h"

/* No event tells of an acknowledgement, so a close that waits asks, after pauses that double. */
#define FIRST_PAUSE (250 * MICROSECOND)
#define LONGEST_PAUSE (16 * MILLISECOND)

static bool may_lose_output(const struct description *is, const struct usage *usage) {
    if (is->kind > KIND_STREAM || usage->linger != DEFAULT_LINGER) {
        return is->is_tcp && usage->linger > 0;
    }
    return !usage->input_ended && usage->failure == 0 &&
           ((usage->directions & GORT_WRITABLE) || usage->holders != HOLDERS_ONLY_GORT);
}

/* Returns as gort__closing_look() does. */
static int begin_closing(struct closing *closing, const struct usage *usage) {
    int result = gort__closing_look(closing, gort__os_now());
    if (result != -EAGAIN && (result != 0 || !closing->had_input)) {
        return result;
    }
    if (gort__os_socket_has_linger(closing->os_fd)) { /* the program has chosen how it ends */
        return 0;
    }
    /* The peer need not wait for the end, and has it before any reset that its input may draw. */
    if (!closing->output_ended && usage->holders != HOLDERS_UNKNOWN) {
        closing->output_ended = gort__os_socket_close_write(closing->os_fd) == 0;
    }
    return result;
}

static int await_delivery(struct closing *closing, int64_t patience) {
    for (int64_t pause = FIRST_PAUSE;; pause = gort__earlier(2 * pause, LONGEST_PAUSE)) {
        struct pollfd entry = {.fd = closing->os_fd, .events = POLLIN};
        if (gort_poll(&entry, 1, gort_after(pause)) == -ECANCELED) {
            return -ECANCELED;
        }
        int64_t now = gort__os_now();
        int result = gort__closing_look(closing, now);
        if (result != -EAGAIN || now - closing->progress_at >= patience) {
            return result == -EAGAIN ? -ETIMEDOUT : result;
        }
    }
}

/* An adopted socket gives its number back at once, since the program may have plans for it. */
static void leave_lingering(struct closing *closing, const struct description *is) {
    if (is->was_adopted) {
        closing->os_fd = gort__os_fd_duplicate(is->os_fd);
        gort__description_dispose(is);
    }
    if (closing->os_fd >= 0) {
        gort__linger(closing);
    }
}

int gort_close(gort_fd fd) {
    struct retired retired;
    int result = gort__descriptor_retire(ENTRY_PARKING, fd, &retired);
    const struct usage *usage = &retired.usage;
    if (result != 0 || !may_lose_output(&retired.is, usage)) {
        return result ? result : gort__description_dispose(&retired.is);
    }
    bool waits = usage->linger > 0;
    struct closing closing = {.os_fd = retired.is.os_fd,
                              .failure = usage->failure,
                              .discards = waits || usage->holders != HOLDERS_UNKNOWN,
                              .output_ended = usage->output_ended};
    if (retired.is.is_tcp) {
        result = begin_closing(&closing, usage);
    } else if (closing.discards) { /* a Unix peer has everything, but would be told of a reset */
        gort__closing_discard(&closing);
    }
    if (result == -EAGAIN && waits) {
        result = await_delivery(&closing, usage->linger);
    }
    if (result == -EAGAIN || result == -ECANCELED) {
        leave_lingering(&closing, &retired.is);
        return result == -EAGAIN ? 0 : result;
    }
    int error = gort__description_dispose(&retired.is);
    return result ? result : error;
}

/* ---- Settings ---- */

int gort_set_linger(gort_fd fd, gort_duration patience) {
    if (patience < 0) {
        return -EINVAL;
    }
    struct g *self = gort__enter();
    struct descriptor *d = gort__descriptor_lock(fd);
    if (d) {
        d->usage.linger = patience;
        gort__descriptor_unlock(d);
    }
    gort__leave(self);
    return d ? 0 : -EBADF;
}

int gort_set_exclusive(gort_fd fd) {
    struct g *self = gort__enter();
    struct descriptor *d = gort__descriptor_lock(fd);
    if (d) {
        d->usage.holders = HOLDERS_DENIED;
        gort__descriptor_unlock(d);
    }
    gort__leave(self);
    return d ? 0 : -EBADF;
}
