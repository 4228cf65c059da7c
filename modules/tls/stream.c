/* stream.c: the handshake, reading and writing.
 *
 * Every static function here is called with the connection's lock held.
 *
 * Invariant: OpenSSL's error queue belongs to a thread, and a goroutine that parks may wake on
 *            another. So step() empties the queue, makes one call, and reads and empties the queue
 *            again, all on one thread. Nothing else calls into the TLS state machine.
 * Invariant: once the handshake is over, a reader never waits to write. If it did, two peers that
 *            were both writing into full sockets would each have stopped reading.
 *
 * Either the reader or the writer may find that OpenSSL needs input, or has output. One call at a
 * time uses the descriptor in each direction. The other waits for it and then asks OpenSSL afresh,
 * since what it needed may have been done for it. */
#include "buffers.h"
#include "trust.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

/* The output that a peer can provoke, with requests whose answers it never reads, before it is
 * dropped. An honest peer leaves at most one record of ours and a few alerts waiting. */
enum { BACKLOG_LIMIT = 4 * RECORD_PLAINTEXT };

/* ---- Failing ---- */

static void explain(gort_tls *tls, const char *reason, const char *detail) {
    if (!tls->reason[0])
        (void)snprintf(tls->reason, sizeof tls->reason, "%s%s%s", reason, detail ? ": " : "",
                       detail ? detail : "");
}

static int fail(gort_tls *tls, int error, const char *reason, const char *detail) {
    explain(tls, reason, detail);
    if (!tls->failure)
        tls->failure = error;
    return tls->failure;
}

/* Whether an error from the descriptor says that the connection beneath is gone. */
static bool is_loss(int error) {
    return error == -ECONNRESET || error == -EPIPE || error == -ECONNABORTED ||
           error == -EHOSTUNREACH || error == -ENETUNREACH;
}

/* ---- The descriptor ---- */

static bool has_output(const gort_tls *tls) {
    return !tls->send_failure && (tls->outgoing.size > 0 || tls->queued.size > 0);
}

/* Writes some of the output, or waits for the call that is doing so. Needs has_output(). */
static int send_some(gort_tls *tls, gort_time deadline) {
    if (tls->sending)
        return gort_cond_wait(&tls->changed, &tls->lock, deadline);
    if (tls->outgoing.size == 0) {
        tls->outgoing = tls->queued;
        tls->queued = (struct output){0};
        tls->sent = 0;
    }
    const char *unsent = tls->outgoing.bytes + tls->sent;
    size_t size = tls->outgoing.size - tls->sent;
    size_t written = 0;

    tls->sending = true;
    gort_mutex_unlock(&tls->lock);
    int error = gort_write(tls->fd, unsent, size, &written, deadline);
    gort_mutex_lock(&tls->lock);
    tls->sending = false;
    gort_cond_broadcast(&tls->changed);

    tls->sent += written;
    if (written == size)
        gort__tls_output_clear(&tls->outgoing);
    if (is_loss(error)) {
        tls->send_failure = error;
        explain(tls, "the connection was lost", strerror(-error));
    }
    return error;
}

static int send_all(gort_tls *tls, gort_time deadline) {
    int error = 0;
    while (!error && has_output(tls))
        error = send_some(tls, deadline);
    return error ? error : tls->send_failure;
}

/* For alerts and other replies that nobody waits for. What does not fit goes with a later call. */
static void send_what_fits(gort_tls *tls) {
    if (!tls->sending)
        (void)send_all(tls, GORT_NO_WAIT);
}

/* Gives OpenSSL more input, or waits for the call that is doing so. The lock must have been held
 * since OpenSSL asked for it, or the input might be there already. */
static int receive_some(gort_tls *tls, gort_time deadline) {
    if (tls->receiving)
        return gort_cond_wait(&tls->changed, &tls->lock, deadline);
    if (tls->unread_size > 0) /* it has asked too soon */
        return 0;

    tls->receiving = true;
    gort_mutex_unlock(&tls->lock);
    const char *piece;
    ssize_t got = gort_reader_peek(tls->input, 1, &piece, deadline);
    if (got > 0)
        got = gort_reader_take(tls->input, (size_t)got, &piece, GORT_NO_WAIT);
    gort_mutex_lock(&tls->lock);
    tls->receiving = false;
    gort_cond_broadcast(&tls->changed);

    if (is_loss((int)got))
        return fail(tls, (int)got, "the connection was lost", strerror((int)-got));
    if (got < 0)
        return (int)got;
    tls->unread = piece;
    tls->unread_size = (size_t)got;
    tls->input_ended = got == 0;
    return 0;
}

/* ---- OpenSSL ---- */

struct operation {
    enum { HANDSHAKE, PEEK, READ, WRITE, SHUTDOWN } kind;
    void *into;
    const void *from;
    size_t size;
    size_t done; /* bytes read or written */
};

enum { NEEDS_INPUT = 1 };

static bool is_input(const struct operation *op) {
    return op->kind == PEEK || op->kind == READ;
}

/* Whether OpenSSL would only set up its buffers, and then ask for input. */
static bool has_nothing_to_go_on(const gort_tls *tls, const struct operation *op) {
    const SSL *ssl = tls->ssl;
    if (tls->unread_size > 0 || tls->input_ended)
        return false;
    if (op->kind == HANDSHAKE)
        return SSL_is_server(ssl) && SSL_in_before(ssl);
    return is_input(op) && !SSL_in_init(ssl) && !SSL_has_pending(ssl) &&
           !(SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN);
}

/* OpenSSL frees the buffers that carried data, but a client may have read tickets along with it. */
static bool may_leave_buffers(const gort_tls *tls, const struct operation *op) {
    return op->done == 0 || (op->kind == READ && !SSL_is_server(tls->ssl));
}

/* ERR_clear_error goes through the whole queue, even an empty one. */
static void empty_error_queue(void) {
    if (ERR_peek_error())
        ERR_clear_error();
}

static int call_openssl(SSL *ssl, struct operation *op) {
    switch (op->kind) {
    case HANDSHAKE:
        return SSL_do_handshake(ssl);
    case PEEK:
        return SSL_peek_ex(ssl, op->into, op->size, &op->done);
    case READ:
        return SSL_read_ex(ssl, op->into, op->size, &op->done);
    case WRITE:
        return SSL_write_ex(ssl, op->from, op->size, &op->done);
    default:
        /* 0 means that ours is written and the peer's has yet to come, which is all we ask. */
        return SSL_shutdown(ssl) >= 0 ? 1 : -1;
    }
}

/* The first that is about TLS. Later ones only say which layer passed it on. */
static unsigned long take_cause(void) {
    unsigned long cause = ERR_get_error();
    while (ERR_GET_LIB(cause) != ERR_LIB_SSL && ERR_peek_error())
        cause = ERR_get_error();
    return cause;
}

static int fail_as_openssl_says(gort_tls *tls) {
    unsigned long cause = take_cause();
    int code = ERR_GET_LIB(cause) == ERR_LIB_SSL ? ERR_GET_REASON(cause) : 0;
    const char *reason = ERR_reason_error_string(cause);
    if (ERR_GET_REASON(cause) == ERR_R_MALLOC_FAILURE)
        return fail(tls, -ENOMEM, "out of memory", NULL);
    if (code == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        return fail(tls, -EKEYREJECTED, "certificate rejected",
                    X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl)));
    }
    if (code == SSL_R_UNEXPECTED_EOF_WHILE_READING)
        return fail(tls, -ECONNRESET, "the stream ended without a closing message", NULL);
    return fail(tls, -EPROTO, "TLS failed", reason);
}

/* Makes one call to OpenSSL. Returns 0 if it is done, NEEDS_INPUT, or the final error. */
static int step(gort_tls *tls, struct operation *op) {
    if (tls->failure)
        return tls->failure;
    if (has_nothing_to_go_on(tls, op))
        return NEEDS_INPUT;
    /* Without this it may ask for input when it has more, after a message such as a ticket. */
    SSL_set_mode(tls->ssl, SSL_MODE_AUTO_RETRY);
    gort_lock_thread(); /* a callback may park */
    empty_error_queue();
    int status = SSL_get_error(tls->ssl, call_openssl(tls->ssl, op));
    int result = 0;
    if (tls->lacked_memory)
        result = fail(tls, -ENOMEM, "out of memory", NULL);
    else if (status == SSL_ERROR_WANT_READ)
        result = NEEDS_INPUT;
    else if (status == SSL_ERROR_ZERO_RETURN && !is_input(op))
        result = fail(tls, -EPROTO, "the peer closed the connection during a handshake", NULL);
    else if (status != SSL_ERROR_NONE && status != SSL_ERROR_ZERO_RETURN)
        result = fail_as_openssl_says(tls);
    empty_error_queue();
    gort_unlock_thread();

    if (result < 0)
        send_what_fits(tls); /* the alert that tells the peer why */
    else if (may_leave_buffers(tls, op))
        gort__tls_release_idle_buffers(tls);
    return result;
}

/* Repeats an operation until it has had the input that it needs. */
static int complete(gort_tls *tls, struct operation *op, gort_time deadline) {
    for (;;) {
        int result = step(tls, op);
        if (result != NEEDS_INPUT)
            return result;
        if (tls->queued.size > BACKLOG_LIMIT)
            return fail(tls, -EPROTO, "the peer makes requests but reads no replies", NULL);
        if (has_output(tls) && !tls->sending) {
            send_what_fits(tls);
            result = step(tls, op); /* the lock was dropped, so input may have come */
            if (result != NEEDS_INPUT)
                return result;
        }
        result = receive_some(tls, deadline);
        if (result < 0)
            return result;
    }
}

/* A TLS 1.3 server ends its handshake with tickets. The client need not stay for those, and may
 * have sent all its data and gone. */
static bool needs_its_output_sent(const gort_tls *tls) {
    return !SSL_is_server(tls->ssl) || SSL_version(tls->ssl) < TLS1_3_VERSION ||
           !SSL_is_init_finished(tls->ssl);
}

/* Begins every public call: reports what forbids it, and finishes the handshake. */
static int make_ready(gort_tls *tls, gort_time deadline) {
    gort_ctx *ctx = gort_ctx_current();
    if (ctx && deadline.ns != GORT_NO_WAIT.ns && gort_ctx_error(ctx))
        return -ECANCELED;
    if (!tls->established && !SSL_is_server(tls->ssl))
        gort__tls_check_names(tls);
    while (!tls->established) {
        int result = step(tls, &(struct operation){.kind = HANDSHAKE});
        if (result < 0)
            return result;
        if (tls->send_failure && needs_its_output_sent(tls))
            result = tls->failure = tls->send_failure;
        else if (has_output(tls))
            result = send_some(tls, deadline);
        else if (result == NEEDS_INPUT)
            result = receive_some(tls, deadline);
        else
            tls->established = true;
        if (result < 0 && result != tls->send_failure)
            return result;
    }
    return tls->failure;
}

static bool closed_for_writing(const gort_tls *tls) {
    return SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN;
}

/* Encrypts a record only when the one before has gone, which bounds what is queued. */
static int write_records(gort_tls *tls, const char *data, size_t size, size_t *taken,
                         gort_time deadline) {
    for (;;) {
        int error = send_all(tls, deadline);
        if (error || *taken == size)
            return error;
        size_t left = size - *taken;
        struct operation op = {.kind = WRITE,
                               .from = data + *taken,
                               .size = left < RECORD_PLAINTEXT ? left : RECORD_PLAINTEXT};
        error = complete(tls, &op, deadline);
        if (error)
            return error;
        *taken += op.done;
    }
}

/* ---- The public calls ---- */

int gort_tls_handshake(gort_tls *tls, gort_time deadline) {
    gort_mutex_lock(&tls->lock);
    GORT_DEFER_UNLOCK(&tls->lock);
    return make_ready(tls, deadline);
}

ssize_t gort_tls_read(gort_tls *tls, void *buf, size_t size, gort_time deadline) {
    gort_mutex_lock(&tls->lock);
    GORT_DEFER_UNLOCK(&tls->lock);
    struct operation op = {.kind = READ, .into = buf, .size = size};
    int error = make_ready(tls, deadline);
    if (!error && size > 0)
        error = complete(tls, &op, deadline);
    return error ? error : (ssize_t)op.done;
}

int gort__tls_await_input(gort_tls *tls, gort_time deadline) {
    gort_mutex_lock(&tls->lock);
    GORT_DEFER_UNLOCK(&tls->lock);
    char byte;
    struct operation op = {.kind = PEEK, .into = &byte, .size = 1};
    int error = make_ready(tls, deadline);
    return error ? error : complete(tls, &op, deadline);
}

int gort_tls_write(gort_tls *tls, const void *buf, size_t size, size_t *written,
                   gort_time deadline) {
    gort_mutex_lock(&tls->lock);
    GORT_DEFER_UNLOCK(&tls->lock);
    size_t taken = 0;
    int error = make_ready(tls, deadline);
    if (!error)
        error = closed_for_writing(tls) ? -EPIPE : write_records(tls, buf, size, &taken, deadline);
    if (written)
        *written = taken;
    return error;
}

int gort_tls_close_write(gort_tls *tls, gort_time deadline) {
    gort_mutex_lock(&tls->lock);
    GORT_DEFER_UNLOCK(&tls->lock);
    int error = make_ready(tls, deadline);
    /* OpenSSL refuses to close while part of a message from the peer is unread. */
    if (!error && SSL_in_init(tls->ssl))
        error = complete(tls, &(struct operation){.kind = HANDSHAKE}, deadline);
    if (!error && !closed_for_writing(tls))
        error = step(tls, &(struct operation){.kind = SHUTDOWN});
    error = error < 0 ? error : send_all(tls, deadline);
    /* A peer sends tickets and key updates unasked, and no other holder could decrypt those. */
    if (!error)
        (void)gort_set_exclusive(tls->fd);
    return error;
}
