/* reader.c: buffered input.
 *
 * Invariant: a byte leaves the buffer only in the piece of a call that succeeds.
 * The terminator after a piece stands in place of the next byte, until the next call. */
#include <gort.h>

#include <stdlib.h>
#include <string.h>

#include "toolkit/cancelled.h"

/* The buffer starts at a page, since a server has one for every connection. */
enum { DEFAULT_LIMIT = 64 << 10, FIRST_CAPACITY = 4 << 10 };

struct gort_reader {
    gort_read_fn read;
    void *source;
    size_t limit;
    char *buffer; /* with a byte beyond its capacity, for a terminator */
    size_t capacity;
    size_t start, end; /* of the bytes held */
    char displaced;    /* what belongs at `start` */
};

gort_reader *gort_reader_new_with(gort_read_fn read, void *source, size_t limit) {
    gort_reader *r = read ? malloc(sizeof *r) : NULL;
    char *buffer = r ? malloc(FIRST_CAPACITY + 1) : NULL;
    if (!buffer) {
        free(r);
        return NULL;
    }
    limit = limit == 0 ? DEFAULT_LIMIT : limit < SIZE_MAX / 4 ? limit : SIZE_MAX / 4;
    *r = (gort_reader){read, source, limit, buffer, .capacity = FIRST_CAPACITY};
    return r;
}

static ssize_t read_descriptor(void *fd, void *buf, size_t size, gort_time deadline) {
    return gort_read((gort_fd)fd, buf, size, deadline);
}

gort_reader *gort_reader_new(gort_fd fd, size_t limit) {
    return gort_reader_new_with(read_descriptor, (void *)fd, limit);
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

/* It grows for a long piece, and also while reads keep filling it, so that they become fewer. One
 * byte over the limit tells a piece that is too long from one that ends with the input. */
static bool make_room(gort_reader *r) {
    bool wants_more = r->end == r->capacity && (r->start == 0 || r->capacity < DEFAULT_LIMIT);
    if (r->start > 0) {
        memmove(r->buffer, r->buffer + r->start, held(r));
        r->end -= r->start;
        r->start = 0;
    }
    if (wants_more && r->capacity <= r->limit) {
        size_t capacity = 2 * r->capacity < r->limit ? 2 * r->capacity : r->limit + 1;
        char *buffer = realloc(r->buffer, capacity + 1);
        if (buffer) {
            r->buffer = buffer;
            r->capacity = capacity;
        }
    }
    return r->end < r->capacity;
}

/* Returns the number of bytes added, 0 at the end of the input, or an error. */
static ssize_t fill(gort_reader *r, gort_time deadline) {
    if (!make_room(r)) {
        return -ENOMEM;
    }
    ssize_t got = r->read(r->source, r->buffer + r->end, r->capacity - r->end, deadline);
    if (got > 0) {
        r->end += (size_t)got;
        r->displaced = r->buffer[0];
    }
    return got;
}

/* Takes back the last piece. Returns 0 or -ECANCELED. */
static int begin(gort_reader *r, const char **piece, gort_time deadline) {
    r->buffer[r->start] = r->displaced;
    *piece = "";
    return gort__call_is_cancelled(deadline) ? -ECANCELED : 0;
}

static ssize_t hand_out(gort_reader *r, size_t size, const char **piece) {
    *piece = r->buffer + r->start;
    r->start += size;
    r->displaced = r->buffer[r->start];
    r->buffer[r->start] = '\0';
    return (ssize_t)size;
}

/* ---- The calls ---- */

ssize_t gort_reader_until(gort_reader *r, int delimiter, const char **piece, gort_time deadline) {
    int error = begin(r, piece, deadline);
    if (error) {
        return error;
    }
    for (size_t searched = 0;;) {
        const char *first = r->buffer + r->start;
        size_t reach = held(r) < r->limit ? held(r) : r->limit;
        const char *found = memchr(first + searched, delimiter, reach - searched);
        if (found) {
            return hand_out(r, (size_t)(found - first) + 1, piece);
        }
        if (held(r) > r->limit) {
            return -EMSGSIZE;
        }
        searched = reach;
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
    for (ssize_t got = 1; got > 0 && held(r) < size;) {
        got = fill(r, deadline);
        if (got < 0) {
            return got;
        }
    }
    *piece = r->buffer + r->start;
    return (ssize_t)(held(r) < r->limit ? held(r) : r->limit);
}

ssize_t gort_reader_take(gort_reader *r, size_t size, const char **piece, gort_time deadline) {
    ssize_t got = gort_reader_peek(r, size, piece, deadline);
    return got < 0 ? got : hand_out(r, (size_t)got < size ? (size_t)got : size, piece);
}
