/* reader.c: the first half of the input is what a gort_reader reads. The second half chooses its
 * limit, the calls, and how each read splits the stream or fails. A position is the whole model. */
#include "no_runtime.h"

struct source {
    const uint8_t *choices;
    size_t choice_count;
    char *stream;
    size_t size, sent;
    bool failed; /* during this call */
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static uint8_t choose(struct source *s) {
    return s->choice_count > 0 ? s->choices[--s->choice_count] : UINT8_MAX;
}

/* Small, or close to a size at which the buffer grows. */
static size_t choose_size(struct source *s) {
    uint8_t choice = choose(s);
    return choice < 128 ? choice : ((size_t)4096 << (choice / 8 % 4)) + choice % 8 - 4;
}

static ssize_t read_source(void *source, void *buf, size_t size, gort_time deadline) {
    struct source *s = source;
    size_t most = choose_size(s);
    REQUIRE(size > 0 && deadline.ns == GORT_FOREVER.ns);
    memset(buf, '!', size);
    if (most == 0) {
        s->failed = true;
        return -ETIMEDOUT;
    }
    size = smaller(smaller(size, most), s->size - s->sent);
    memcpy(buf, s->stream + s->sent, size);
    s->sent += size;
    return (ssize_t)size;
}

static int await_source(void *source, gort_time deadline) {
    struct source *s = source;
    (void)deadline;
    s->failed = choose(s) % 8 == 0;
    return s->failed ? -ETIMEDOUT : 0;
}

/* Makes one call, and returns how many bytes it took. */
static size_t step(gort_reader *r, struct source *s, size_t limit, size_t at) {
    enum { UNTIL, TAKE, PEEK } call = choose(s) % 3;
    const char *rest = s->stream + at, *piece;
    size_t left = s->size - at, size;
    ssize_t got;
    s->failed = false;
    if (call == UNTIL) {
        char delimiter = (char)choose(s);
        const char *found = memchr(rest, delimiter, left);
        size = found ? (size_t)(found - rest) + 1 : left;
        got = gort_reader_until(r, delimiter, &piece, GORT_FOREVER);
    } else {
        size = choose_size(s);
        got = (call == TAKE ? gort_reader_take : gort_reader_peek)(r, size, &piece, GORT_FOREVER);
    }
    if (s->failed || size > limit) {
        REQUIRE(got == (s->failed ? -ETIMEDOUT : -EMSGSIZE));
        return 0;
    }
    size = smaller(size, left);
    REQUIRE(got >= (ssize_t)size && memcmp(piece, rest, (size_t)got) == 0);
    REQUIRE((size_t)got == (call == PEEK ? smaller(s->sent - at, limit) : size));
    REQUIRE(call == PEEK || piece[got] == '\0');
    return call == PEEK ? 0 : size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t half = size / 2;
    struct source s = {.choices = data + half, .choice_count = size - half};
    size_t limit = 1 + choose_size(&s);
    s.stream = malloc(128 * half + 1);
    REQUIRE(s.stream);
    for (size_t i = 0; i < half; i++) { /* a high byte stands for a run, so that pieces get long */
        size_t run = data[i] < 128 ? 1 : 128;
        memset(s.stream + s.size, data[i], run);
        s.size += run;
    }
    gort_reader *r = gort_reader_new_with(read_source, &s, limit);
    REQUIRE(r);
    gort_reader_set_wait(r, size % 2 ? await_source : NULL);
    size_t at = 0;
    while (s.choice_count > 0) {
        at += step(r, &s, limit, at);
    }
    const char *piece; /* whatever has failed, the rest is all there */
    for (ssize_t got; (got = gort_reader_take(r, limit, &piece, GORT_FOREVER)) != 0;) {
        REQUIRE(got > 0 && (size_t)got <= s.size - at &&
                !memcmp(piece, s.stream + at, (size_t)got));
        at += (size_t)got;
    }
    REQUIRE(at == s.size);
    gort_reader_free(r);
    free(s.stream);
    return 0;
}
