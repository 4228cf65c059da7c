/* reader.c: a gort_reader over a TLS connection. */
#include "gort-tls.h"

static ssize_t read_tls(void *tls, void *buf, size_t size, gort_time deadline) {
    return gort_tls_read(tls, buf, size, deadline);
}

gort_reader *gort_tls_reader_new(gort_tls *tls, size_t limit) {
    return gort_reader_new_with(read_tls, tls, limit);
}
