/* reader.c: buffered input.
 *
 * The buffer lasts while input keeps coming. Before a wait it is cut down to the bytes that it
 * holds, so an idle reader has none.
 *
 * Invariant: a byte leaves the buffer only in the piece of a call that succeeds.
 * The terminator after a piece stands in place of the next byte, until the next call. */
#include <gort.h>

#include <stdlib.h>
#include <string.h>

#include "io/lender.h"
#include "toolkit/cancelled.h"

enum { DEFAULT_LIMIT = 64 << 10 };
/* The buffer's size for a read, unless a long piece needs more. */
enum { LEAST_STRIDE = 4 << 10, MOST_STRIDE = 64 << 10 };

struct gort_reader {
    gort_fd fd;        /* the input, if there is no `read` */
    gort_read_fn read; /* or else these, of which `wait` may be NULL */
    gort_wait_fn wait;
    void *source;
    size_t limit;
    char *buffer; /* with a byte beyond its capacity, for a terminator; NULL if that is 0 */
    size_t capacity;
    size_t start, end; /* of the bytes held */
    size_t stride;
    size_t searched; /* so many of the bytes held are known not to be `sought` */
    char sought;
    char displaced; /* what belongs at `start` */
    bool drained;   /* of `fd`: see struct lender */
};

static gort_reader *reader_new(gort_reader input, size_t limit) {
    gort_reader *r = malloc(sizeof *r);
    if (r) {
        *r = input;
        r->limit = limit == 0 ? DEFAULT_LIMIT : limit < SIZE_MAX / 4 ? limit : SIZE_MAX / 4;
        r->stride = LEAST_STRIDE;
    }
    return r;
}

gort_reader *gort_reader_new(gort_fd fd, size_t limit) {
    return reader_new((gort_reader){.fd = fd}, limit);
}

gort_reader *gort_reader_new_with(gort_read_fn read, void *source, size_t limit) {
    return read ? reader_new((gort_reader){.read = read, .source = source}, limit) : NULL;
}

void gort_reader_set_wait(gort_reader *r, gort_wait_fn wait) {
    r->wait = wait;
}

void gort_reader_free(gort_reader *r) {
    if (r) {
        free(r->buffer);
        free(r);
    }
}

/* ---- The buffer ---- */

static size_t held(const gort_reader *r) {
    return r->end - r->start;
}

/* The capacity for what is held and at least a byte more. It goes by doubling, so that a long piece
 * is copied only a few times however it arrives. One byte over the limit tells a piece that is too
 * long from one that ends with the input. Only a datagram brings in more than that. */
static size_t capacity_from(const gort_reader *r, size_t least) {
    size_t most = r->limit < LEAST_STRIDE ? LEAST_STRIDE : r->limit + 1;
    most = held(r) > most ? held(r) : most;
    size_t capacity = least;
    while (capacity <= held(r)) {
        capacity *= 2;
    }
    return capacity < most - 1 ? capacity : most;
}

/* Moves the bytes held to the front of a buffer of that capacity or, if memory is short, of the
 * present one. Shrinking in place would leave a small block to split the space of a large one. */
static void resize(gort_reader *r, size_t capacity) {
    size_t size = held(r);
    char *smaller = capacity < r->capacity ? malloc(capacity + 1) : NULL;
    if (smaller) {
        memcpy(smaller, r->buffer + r->start, size);
        free(r->buffer);
    } else if (r->start > 0) {
        memmove(r->buffer, r->buffer + r->start, size);
    }
    char *resized = capacity > r->capacity ? realloc(r->buffer, capacity + 1) : smaller;
    if (resized) {
        r->buffer = resized;
        r->capacity = capacity;
    }
    r->start = 0;
    r->end = size;
}

/* Returns where a read may put its bytes, which is nowhere if memory is short. */
static struct iovec make_room(void *reader, size_t least) {
    gort_reader *r = reader;
    size_t needed = capacity_from(r, r->stride);
    needed = held(r) + least > needed ? held(r) + least : needed;
    resize(r, needed > r->capacity ? needed : r->capacity);
    return (struct iovec){r->buffer ? r->buffer + r->end : NULL, r->capacity - r->end};
}

static void give_up_room(void *reader) {
    gort_reader *r = reader;
    if (held(r) == 0) {
        free(r->buffer);
        r->buffer = NULL;
        r->capacity = r->start = r->end = 0;
    } else if (capacity_from(r, 1) < r->capacity) {
        resize(r, capacity_from(r, 1));
    }
}

static ssize_t read_descriptor(gort_reader *r, gort_time deadline) {
    struct lender lender = {make_room, give_up_room, r, r->drained};
    ssize_t got = gort__read_borrowing(r->fd, &lender, deadline);
    r->drained = lender.drained;
    return got;
}

/* There is no telling whether it will have to wait. */
static ssize_t read_source(gort_reader *r, gort_time deadline) {
    if (r->wait) {
        give_up_room(r);
        int error = r->wait(r->source, deadline);
        if (error < 0) {
            return error;
        }
    } else if (capacity_from(r, r->stride) < r->capacity) {
        resize(r, capacity_from(r, r->stride));
    }
    struct iovec room = make_room(r, 1);
    return room.iov_len ? r->read(r->source, room.iov_base, room.iov_len, deadline) : -ENOMEM;
}

/* Reads become fewer and larger while they keep filling the buffer. A short one shows that the
 * room which a long piece took is no longer needed. */
static void adapt(gort_reader *r, size_t got) {
    if (r->end == r->capacity && r->stride < MOST_STRIDE) {
        r->stride *= 2;
    } else if (got < r->stride / 4 && r->stride > LEAST_STRIDE) {
        r->stride /= 2;
    }
    if (held(r) < MOST_STRIDE && r->capacity > 2 * (size_t)MOST_STRIDE) {
        resize(r, capacity_from(r, r->stride));
    }
}

/* Returns the number of bytes added, 0 at the end of the input, or an error. */
static ssize_t fill(gort_reader *r, gort_time deadline) {
    ssize_t got = r->read ? read_source(r, deadline) : read_descriptor(r, deadline);
    if (got > 0) {
        r->end += (size_t)got;
        r->displaced = r->buffer[0];
        adapt(r, (size_t)got);
    } else {
        give_up_room(r);
    }
    return got;
}

/* Takes back the last piece. Returns 0 or -ECANCELED. */
static int begin(gort_reader *r, const char **piece, gort_time deadline) {
    if (r->buffer) {
        r->buffer[r->start] = r->displaced;
    }
    *piece = "";
    if (gort__call_is_cancelled(deadline)) {
        give_up_room(r);
        return -ECANCELED;
    }
    return 0;
}

static const char *first_held(const gort_reader *r) {
    return r->buffer ? r->buffer + r->start : "";
}

static ssize_t hand_out(gort_reader *r, size_t size, const char **piece) {
    *piece = first_held(r);
    if (r->buffer) {
        r->start += size;
        r->searched -= size < r->searched ? size : r->searched;
        r->displaced = r->buffer[r->start];
        r->buffer[r->start] = '\0';
    }
    return (ssize_t)size;
}

/* ---- The calls ---- */

ssize_t gort_reader_until(gort_reader *r, int delimiter, const char **piece, gort_time deadline) {
    int error = begin(r, piece, deadline);
    if (error) {
        return error;
    }
    if (r->sought != (char)delimiter) {
        r->sought = (char)delimiter;
        r->searched = 0;
    }
    for (;;) {
        const char *first = first_held(r);
        size_t reach = held(r) < r->limit ? held(r) : r->limit;
        const char *found = memchr(first + r->searched, delimiter, reach - r->searched);
        if (found) {
            return hand_out(r, (size_t)(found - first) + 1, piece);
        }
        r->searched = reach;
        if (held(r) > r->limit) {
            return -EMSGSIZE;
        }
        ssize_t got = fill(r, deadline);
        if (got <= 0) {
            return got < 0 ? got : hand_out(r, held(r), piece);
        }
    }
}

ssize_t gort_reader_peek(gort_reader *r, size_t size, const char **piece, gort_time deadline) {
    int error = begin(r, piece, deadline);
    if (error || size > r->limit) {
        return error ? error : -EMSGSIZE;
    }
    if (size == 0 && held(r) == 0) { /* how gort-tls gives back a piece that it has used up */
        give_up_room(r);
    }
    for (ssize_t got = 1; got > 0 && held(r) < size;) {
        got = fill(r, deadline);
        if (got < 0) {
            return got;
        }
    }
    *piece = first_held(r);
    return (ssize_t)(held(r) < r->limit ? held(r) : r->limit);
}

ssize_t gort_reader_take(gort_reader *r, size_t size, const char **piece, gort_time deadline) {
    ssize_t got = gort_reader_peek(r, size, piece, deadline);
    return got < 0 ? got : hand_out(r, (size_t)got < size ? (size_t)got : size, piece);
}
