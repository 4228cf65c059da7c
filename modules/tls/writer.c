/* writer.c: a gort_writer over a TLS connection. */
#include "gort-tls.h"

static int write_tls(void *tls, const void *buf, size_t size, size_t *written, gort_time deadline) {
    return gort_tls_write(tls, buf, size, written, deadline);
}

gort_writer *gort_tls_writer_new(gort_tls *tls, size_t limit) {
    return gort_writer_new_with(write_tls, tls, limit);
}
