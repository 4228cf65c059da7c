/* fetch.c: gort-curl. go/fetch.go defines the workload, and both fetch from the server here. */
#include "libraries.h"

#include <gort-curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { BODY_SIZE = 1000 };

/* As Go's runtime does. */
static void allow_descriptors(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static _Atomic uint64_t received;

static size_t count_bytes(char *bytes, size_t one, size_t size, void *unused) {
    (void)bytes, (void)one, (void)unused;
    received += size;
    return size;
}

static void fetch(void *url) {
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, count_bytes);
    int result = gort_curl_perform(easy, GORT_FOREVER);
    if (result != CURLE_OK)
        fail("%s: %s", (char *)url, gort_curl_strerror(result));
    curl_easy_cleanup(easy);
}

static long thread_count(void) {
    FILE *status = fopen("/proc/self/status", "re");
    long count = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        count = strncmp(line, "Threads:", 8) == 0 ? strtol(line + 8, NULL, 10) : count;
    check(count > 0 && fclose(status) == 0, true);
    return count;
}

/* Also reports the most threads that the process had, looking every 20 ms. */
double bench_fetch(int64_t n) {
    const char *port = getenv("BENCH_PORT");
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/", (int)(port ? parse_positive(port) : 0));
    if (!port)
        fail("set BENCH_PORT to the port of `bench-libraries serve`");
    allow_descriptors();
    check(curl_global_init(CURL_GLOBAL_DEFAULT), CURLE_OK);
    gort_waitgroup wg = {0};
    long threads = 0;
    gort_time start = gort_now();
    for (int64_t i = 0; i < n; i++)
        MUST(gort_waitgroup_go(&wg, fetch, url));
    for (bool done = false; !done;) {
        done = gort_waitgroup_wait_until(&wg, gort_after(20 * GORT_MILLISECOND)) == 0;
        long now = thread_count();
        threads = now > threads ? now : threads;
    }
    gort_duration elapsed = gort_since(start);
    check(received, (uint64_t)n * BODY_SIZE);
    report("fetch-threads", (double)threads, "threads");
    return millis(elapsed);
}

static void answer_slowly(void *arg) {
    gort_fd fd = *(gort_fd *)arg;
    GORT_DEFER_CLOSE(fd);
    gort_reader *reader = gort_reader_new(fd, 4096);
    const char *line;
    for (ssize_t size;
         reader && (size = gort_reader_until(reader, '\n', &line, GORT_FOREVER)) > 0;) {
        if (size > 2)
            continue;
        gort_sleep(200 * GORT_MILLISECOND);
        gort_printf(fd, GORT_FOREVER, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%*s", BODY_SIZE,
                    BODY_SIZE, "");
    }
    gort_reader_free(reader);
}

/* Answers each request after 200 ms, until it is killed. */
double bench_serve(int64_t port) {
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", (int)port);
    allow_descriptors();
    gort_fd listener = MUST(gort_listen("tcp", address));
    for (gort_fd fd; (fd = gort_accept(listener, GORT_FOREVER)) >= 0;)
        MUST(gort_go_copy(answer_slowly, &fd, sizeof fd));
    fail("cannot accept");
}
