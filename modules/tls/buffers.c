#include "buffers.h"

#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* ---- The BIO ---- */

static int read_unread(BIO *bio, char *buf, size_t size, size_t *done) {
    gort_tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *done = size < tls->unread_size ? size : tls->unread_size;
    if (*done == 0) {
        if (!tls->input_ended)
            BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(buf, tls->unread, *done);
    tls->unread += *done;
    tls->unread_size -= *done;
    if (tls->unread_size == 0) /* this frees the buffer */
        (void)gort_reader_peek(tls->input, 0, &tls->unread, GORT_NO_WAIT);
    return 1;
}

static int enqueue(BIO *bio, const char *buf, size_t size, size_t *done) {
    gort_tls *tls = BIO_get_data(bio);
    struct output *queued = &tls->queued;
    char *bytes = realloc(queued->bytes, queued->size + size + 1);
    if (!bytes) {
        tls->lacked_memory = true;
        return 0;
    }
    memcpy(bytes + queued->size, buf, size);
    *queued = (struct output){bytes, queued->size + size};
    *done = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)number, (void)pointer;
    const gort_tls *tls = BIO_get_data(bio);
    return command == BIO_CTRL_FLUSH ||
           (command == BIO_CTRL_EOF && tls->input_ended && tls->unread_size == 0);
}

/* It is made once and kept. Whoever loses the race to make it frees their own. */
static const BIO_METHOD *find_method(void) {
    static _Atomic(BIO_METHOD *) shared;
    BIO_METHOD *known = atomic_load(&shared);
    BIO_METHOD *made = known ? NULL : BIO_meth_new(BIO_TYPE_SOURCE_SINK, "gort-tls");
    if (made && BIO_meth_set_read_ex(made, read_unread) && BIO_meth_set_write_ex(made, enqueue) &&
        BIO_meth_set_ctrl(made, control) && atomic_compare_exchange_strong(&shared, &known, made))
        return made;
    BIO_meth_free(made);
    return known;
}

bool gort__tls_attach_buffers(gort_tls *tls) {
    const BIO_METHOD *method = find_method();
    BIO *bio = method ? BIO_new(method) : NULL;
    if (!bio)
        return false;
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_mode(tls->ssl, SSL_MODE_RELEASE_BUFFERS);
    return true;
}

/* ---- Giving memory back ---- */

void gort__tls_output_clear(struct output *output) {
    free(output->bytes);
    *output = (struct output){0};
}

/* SSL_MODE_RELEASE_BUFFERS misses those that were set up for a ticket or an alert. Before OpenSSL
 * 3.0.14, SSL_free_buffers would also free one that has a part of a record (CVE-2024-4741), so that
 * is ruled out here: "RH" means that it has yet to read a header. */
void gort__tls_release_idle_buffers(gort_tls *tls) {
    SSL *ssl = tls->ssl;
    if (!SSL_in_init(ssl) && !SSL_has_pending(ssl) && strcmp(SSL_rstate_string(ssl), "RH") == 0)
        (void)SSL_free_buffers(ssl);
}
