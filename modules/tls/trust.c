#include "trust.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

/* ---- The system's authorities ---- */

/* Reads and empties OpenSSL's errors. Returns 0 unless they tell of a passing shortage. */
static int take_shortage(void) {
    int shortage = 0;
    for (unsigned long error; (error = ERR_get_error());) {
        int cause = ERR_SYSTEM_ERROR(error) ? ERR_GET_REASON(error) : 0;
        shortage = cause == EMFILE || cause == ENFILE || cause == ENOMEM ? -cause : shortage;
    }
    return shortage;
}

/* The directory and the store are searched afresh for each certificate. */
static SSL_CTX *new_client_ctx(void) {
    SSL_CTX *ctx = SSL_CTX_new(TLS_client_method());
    if (!ctx || !SSL_CTX_set_default_verify_dir(ctx) || !SSL_CTX_set_default_verify_store(ctx)) {
        SSL_CTX_free(ctx);
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(ctx) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(ctx, TLS1_2_VERSION);
    return ctx;
}

/* SSL_CTX_set_default_verify_file reports success even if it could not open the file. */
static bool load_bundle(SSL_CTX *ctx) {
    const char *path = secure_getenv(X509_get_default_cert_file_env());
    return SSL_CTX_load_verify_file(ctx, path ? path : X509_get_default_cert_file());
}

/* It is kept, since loading takes tens of milliseconds. A bundle that could not be loaded is tried
 * again for the next connection. Some systems have none, so that alone is no error. */
int gort__tls_default_client_ctx(SSL_CTX **out) {
    static gort_mutex lock;
    static SSL_CTX *ctx;
    static bool has_bundle;
    gort_mutex_lock(&lock);
    GORT_DEFER_UNLOCK(&lock);
    ERR_clear_error();
    *out = ctx = ctx ? ctx : new_client_ctx();
    has_bundle = has_bundle || (ctx && load_bundle(ctx));
    int shortage = take_shortage();
    return !ctx ? -ENOMEM : has_bundle ? 0 : shortage;
}

/* ---- Names ---- */

/* OpenSSL falls back on the Common Name unless an alternative name is a DNS name. So it would take
 * a certificate that was issued for an address or a mailbox to vouch for whatever that says. */
static bool matches_only_by_common_name(X509 *certificate, X509_VERIFY_PARAM *param) {
    unsigned flags = X509_VERIFY_PARAM_get_hostflags(param);
    if (X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1) < 0 ||
        (flags & X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT))
        return false;
    bool matches = false;
    const char *host;
    for (int i = 0; (host = X509_VERIFY_PARAM_get0_host(param, i)); i++) {
        if (X509_check_host(certificate, host, 0, flags | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT,
                            NULL) == 1)
            return false;
        matches |= X509_check_host(certificate, host, 0, flags, NULL) == 1;
    }
    return matches;
}

static int verify(int ok, X509_STORE_CTX *store) {
    const SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    const gort_tls *tls = BIO_get_data(SSL_get_rbio(ssl));
    if (ok && X509_STORE_CTX_get_error_depth(store) == 0 &&
        matches_only_by_common_name(X509_STORE_CTX_get0_cert(store),
                                    X509_STORE_CTX_get0_param(store))) {
        X509_STORE_CTX_set_error(store, X509_V_ERR_HOSTNAME_MISMATCH);
        ok = 0;
    }
    return tls->own_verify ? tls->own_verify(ok, store) : ok;
}

void gort__tls_check_names(gort_tls *tls) {
    SSL *ssl = tls->ssl;
    if (SSL_get_verify_callback(ssl) == verify)
        return;
    tls->own_verify = SSL_get_verify_callback(ssl);
    if (!tls->own_verify) /* as OpenSSL would */
        tls->own_verify = X509_STORE_get_verify_cb(SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl)));
    SSL_set_verify(ssl, SSL_get_verify_mode(ssl), verify);
}
