#include "io/closing.h"

#include <errno.h>

#include "base/observers.h"
#include "base/race.h"
#include "os/io.h"

/* A megabyte, so that a peer that never stops cannot keep the caller. */
enum { DISCARDS_IN_A_ROW = 64 };

int gort__closing_discard(struct closing *closing) {
    closing->had_input = false;
    for (int i = 0; i < DISCARDS_IN_A_ROW; i++) {
        ssize_t got = gort__os_socket_discard(closing->os_fd);
        if (got <= 0) {
            return got == -ETIMEDOUT ? -ECONNABORTED : (int)got;
        }
        closing->had_input = true;
    }
    return -EAGAIN;
}

/* The peer sees no end of a shared socket's output until the close, and may put off its
 * acknowledgement for 200 ms. That delay is accepted only with a reason to fear a loss. */
static bool is_worth_keeping_untouched(const struct closing *closing) {
    int os_fd = closing->os_fd;
    return (closing->output_ended || gort__os_tcp_unsent(os_fd) > 0 ||
            gort__os_tcp_unread(os_fd) > 0) &&
           gort__os_socket_is_connected(os_fd);
}

/* A peer that has read all it wants may well close before it has acknowledged that. So after a
 * reset only output that never left is known to be lost. */
static bool has_lost_output(const struct closing *closing, int error) {
    int os_fd = closing->os_fd;
    return (error == -ECONNRESET ? gort__os_tcp_unsent(os_fd)
                                 : gort__os_tcp_unacknowledged(os_fd)) > closing->output_ended;
}

int gort__closing_look(struct closing *closing, int64_t now) {
    int input = closing->failure    ? closing->failure
                : closing->discards ? gort__closing_discard(closing)
                                    : -EAGAIN;
    if (input != -EAGAIN) {
        return input < 0 && has_lost_output(closing, input) ? input : 0;
    }
    int left = gort__os_tcp_unacknowledged(closing->os_fd) - closing->output_ended;
    if (left <= 0 || (!closing->discards && !is_worth_keeping_untouched(closing))) {
        return 0;
    }
    if (closing->least_left == 0 || left < closing->least_left) {
        closing->least_left = left;
        closing->progress_at = now;
    }
    return -EAGAIN;
}

int gort__number_close(int os_fd) {
    if (!gort__observed_by(OBSERVER_SANITIZER)) {
        return gort__os_fd_close(os_fd);
    }
    /* ThreadSanitizer would take the next use of the number for a race with this one. */
    gort__race_ignore_begin();
    int result = gort__os_fd_close_by_libc(os_fd);
    gort__race_ignore_end();
    return result;
}
