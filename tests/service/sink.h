/* sink.h: a writer's sink that keeps what it is given, and can be shut or made to fail. */
#ifndef TEST_SINK_H
#define TEST_SINK_H

#include "../io/net.h"

struct sink {
    _Atomic int calls, error;
    _Atomic size_t size;
    gort_chan *gate; /* unless NULL, it takes nothing until this is closed */
    char bytes[1 << 20];
};

static inline int write_to_sink(void *arg, const void *buf, size_t size, size_t *written,
                                gort_time deadline) {
    struct sink *sink = arg;
    *written = 0;
    int error = sink->gate ? gort_chan_recv_until(sink->gate, NULL, deadline) : -EPIPE;
    if (error != -EPIPE || sink->error) {
        return error != -EPIPE ? error : sink->error;
    }
    CHECK_LE(sink->size + size, sizeof sink->bytes);
    memcpy(sink->bytes + sink->size, buf, size);
    sink->calls++;
    sink->size += *written = size;
    return 0;
}

static inline gort_writer *writer_to(struct sink *sink, size_t limit) {
    gort_writer *w = gort_writer_new_with(write_to_sink, sink, limit);
    CHECK(w != NULL);
    return w;
}

static inline void put(gort_writer *w, const char *text) {
    CHECK_EQ(gort_writer_write(w, text, strlen(text), GORT_FOREVER), 0);
}

#endif
