/* reader.c: a gort_reader over a TLS connection. */
#include "connection.h"

static ssize_t read_tls(void *tls, void *buf, size_t size, gort_time deadline) {
    return gort_tls_read(tls, buf, size, deadline);
}

static int await_tls(void *tls, gort_time deadline) {
    return gort__tls_await_input(tls, deadline);
}

gort_reader *gort_tls_reader_new(gort_tls *tls, size_t limit) {
    gort_reader *r = gort_reader_new_with(read_tls, tls, limit);
    if (r)
        gort_reader_set_wait(r, await_tls);
    return r;
}
