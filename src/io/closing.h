/* closing.h: whether a TCP socket can be closed without losing its output.
 *
 * A closed socket answers any input with a reset, whether that was there unread or comes later, and
 * throws away the output that it still holds. SO_LINGER does not prevent it. So a socket must stay
 * open until it holds no output, or no input can come.
 *
 * Meanwhile its input is discarded, so that a peer which writes before it reads can get on. But the
 * kernel does not tell whether another descriptor refers to the socket, whose input that would be.
 * So one that may be shared is only kept open, which no other holder can notice. */
#ifndef GORT_IO_CLOSING_H
#define GORT_IO_CLOSING_H

#include <stdbool.h>
#include <stdint.h>

struct closing {
    int os_fd;
    int failure;         /* the connection's error, if some call has taken it already */
    bool discards;       /* the input is nobody else's */
    bool output_ended;   /* the end of the output is queued, and TCP counts it as a byte */
    bool had_input;      /* the last look discarded some */
    int least_left;      /* the fewest unacknowledged bytes that a look has found; 0 before any */
    int64_t progress_at; /* when it found them */
};

/* For any stream socket. Returns -EAGAIN if more may come, 0 at the end of the input, or the
 * connection's error. */
int gort__closing_discard(struct closing *closing);

/* It never waits. Returns -EAGAIN if the socket should stay open, the connection's error if that
 * has lost some output, or else 0. */
int gort__closing_look(struct closing *closing, int64_t now);

/* close(2), as sanitizers need it. */
int gort__number_close(int os_fd);

#endif
