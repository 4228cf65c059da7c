/* cancel.c: what gort_call_cancellable and gort_call_on_thread_stack cost. */
#include "libraries.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <libpq-fe.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Calls that are not cancelled ---- */

static void count(void *calls) {
    ++*(uint64_t *)calls;
}

/* The whole time of a call of an empty function, under a live context. */
static double time_calls(int (*call)(gort_fn fn, void *arg), int64_t n) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    uint64_t calls = 0;
    gort_time start = gort_now();
    for (int64_t i = 0; i < n; i++)
        MUST(call(count, &calls));
    gort_duration elapsed = gort_since(start);
    check(calls, (uint64_t)n);
    return ns_per(elapsed, n);
}

double bench_cancellable(int64_t n) {
    return time_calls(gort_call_cancellable, n);
}

static void *time_on_thread(void *n_then_result) {
    double *value = n_then_result;
    *value = bench_cancellable((int64_t)*value);
    return NULL;
}

double bench_cancellable_thread(int64_t n) {
    double value = (double)n;
    pthread_t thread;
    MUST(-pthread_create(&thread, NULL, time_on_thread, &value));
    MUST(-pthread_join(thread, NULL));
    return value;
}

double bench_thread_stack(int64_t n) {
    return time_calls(gort_call_on_thread_stack, n);
}

/* ---- Calls that wait for ever. The server is a socket that listens and never answers. ---- */

static struct {
    gort_fd listener;
    gort_addr address;
    int port, pipe[2], locked_file;
    SSL_CTX *tls;
    pid_t child;
} peer;

static void in_curl(void *unused) {
    (void)unused;
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, "http://127.0.0.1/");
    curl_easy_setopt(easy, CURLOPT_PORT, (long)peer.port);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    check(curl_easy_perform(easy) != CURLE_OK, true);
    curl_easy_cleanup(easy);
}

static void in_hiredis(void *unused) {
    (void)unused;
    redisContext *redis = redisConnect("127.0.0.1", peer.port);
    check(redisCommand(redis, "PING") == NULL, true);
    redisFree(redis);
}

static void in_libpq(void *unused) {
    (void)unused;
    char conninfo[128];
    snprintf(conninfo, sizeof conninfo,
             "hostaddr=127.0.0.1 port=%d user=bench sslmode=disable gssencmode=disable", peer.port);
    PGconn *conn = PQconnectdb(conninfo);
    check(PQstatus(conn), CONNECTION_BAD);
    PQfinish(conn);
}

static void in_openssl(void *unused) {
    (void)unused;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    SSL *ssl = SSL_new(peer.tls);
    SSL_set_fd(ssl, fd);
    check(connect(fd, (struct sockaddr *)&peer.address.storage, peer.address.size) < 0 ||
              SSL_connect(ssl) < 0,
          true);
    SSL_free(ssl);
    close(fd);
}

static void in_fgets(void *unused) {
    (void)unused;
    char line[8];
    FILE *stream = fdopen(dup(peer.pipe[0]), "r");
    check(fgets(line, sizeof line, stream) == NULL, true);
    fclose(stream);
}

static void in_sleep(void *unused) {
    (void)unused;
    check(sleep(3600) > 0, true);
}

static void in_flock(void *unused) {
    (void)unused;
    check(flock(peer.locked_file, LOCK_EX) < 0, true);
}

static void in_waitpid(void *unused) {
    (void)unused;
    check(waitpid(peer.child, NULL, 0) < 0, true);
}

static void set_up_peer(void) {
    peer.listener = MUST(gort_listen("tcp", "127.0.0.1:0"));
    MUST(gort_local_addr(peer.listener, &peer.address));
    peer.port = ntohs(((struct sockaddr_in *)&peer.address.storage)->sin_port);
    peer.tls = SSL_CTX_new(TLS_client_method());
    char path[] = "/tmp/gort-bench-XXXXXX";
    check(pipe(peer.pipe) == 0 && flock(mkstemp(path), LOCK_EX) == 0, true);
    peer.locked_file = open(path, O_RDONLY);
    unlink(path);
    peer.child = fork();
    if (peer.child == 0) { /* it ends with this process */
        close(peer.pipe[1]);
        _exit(read(peer.pipe[0], path, 1) != 0);
    }
}

struct cancellation {
    gort_ctx *ctx;
    gort_time at;
};

static void cancel_now(void *arg) {
    struct cancellation *cancellation = arg;
    cancellation->at = gort_now();
    gort_ctx_cancel(cancellation->ctx);
}

/* From just before gort_ctx_cancel, or from the deadline, until the call has returned. */
static gort_duration time_cancellation(gort_fn fn, bool by_deadline) {
    const gort_duration patience = 2 * GORT_MILLISECOND;
    struct cancellation cancellation = {.at = gort_after(patience)};
    GORT_WITH_DEADLINE(by_deadline ? cancellation.at : GORT_FOREVER);
    cancellation.ctx = gort_ctx_current();
    gort_timer *timer =
        by_deadline ? NULL : gort_timer_new_func(patience, cancel_now, &cancellation);
    check(gort_call_cancellable(fn, NULL) == -ECANCELED, true);
    gort_time returned = gort_now();
    gort_timer_free(timer);
    for (gort_fd fd; (fd = gort_accept(peer.listener, GORT_NO_WAIT)) >= 0;)
        gort_close(fd);
    return returned.ns - cancellation.at.ns;
}

/* Reports the 99th percentile of n cancellations of each call, and returns the worst of those. */
double bench_cancel(int64_t n) {
    static const struct {
        const char *name;
        gort_fn fn;
        bool by_deadline;
    } calls[] = {
        {"cancel-libcurl", in_curl, false},     {"cancel-hiredis", in_hiredis, false},
        {"cancel-libpq", in_libpq, false},      {"cancel-openssl", in_openssl, false},
        {"cancel-fgets", in_fgets, false},      {"cancel-sleep", in_sleep, false},
        {"cancel-flock", in_flock, false},      {"cancel-waitpid", in_waitpid, false},
        {"deadline-hiredis", in_hiredis, true},
    };
    set_up_peer();
    gort_duration *samples = calloc((size_t)n, sizeof *samples);
    check(samples && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK, true);
    double worst = 0;
    for (size_t c = 0; c < sizeof calls / sizeof *calls; c++) {
        for (int64_t i = 0; i < n; i++)
            samples[i] = time_cancellation(calls[c].fn, calls[c].by_deadline);
        double p99 = micros(percentile(samples, n, 99));
        report(calls[c].name, p99, "us");
        worst = p99 > worst ? p99 : worst;
    }
    free(samples);
    return worst;
}
