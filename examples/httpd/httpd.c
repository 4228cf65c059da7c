/* httpd: an HTTP server with a goroutine for each connection.
 *
 *     httpd [ADDRESS [TIMEOUT_SECONDS]]
 *     curl http://127.0.0.1:8080/
 *     curl -d 'some text' http://127.0.0.1:8080/echo
 *
 * A connection may be idle for the timeout, and has as long again for each request and its reply.
 * On SIGTERM, idle connections close at once and requests that have begun are answered. */
#include "http.h"
#include "server.h"
#ifdef WITH_FAULTS
#include "faults.h"
#endif

#include <stdio.h>
#include <stdlib.h>

static enum http_status read_request(gort_reader *input, struct http_request *request,
                                     gort_time deadline) {
    enum http_status status = HTTP_INCOMPLETE;
    for (ssize_t held = 0, got; status == HTTP_INCOMPLETE; held = got) {
        const char *data;
        got = gort_reader_peek(input, (size_t)held + 1, &data, deadline);
        if (got <= held)
            return got == -ETIMEDOUT ? HTTP_TIMEOUT : HTTP_BAD_REQUEST;
        status = http_parse(data, (size_t)got, request);
    }
    return status;
}

static enum http_status route(const struct http_request *request, struct text *body) {
    static const char greeting[] = "Hello, world\n";
    bool is_get = text_is(request->method, "GET") || text_is(request->method, "HEAD");
    if (is_get && text_is(request->path, "/"))
        *body = (struct text){greeting, sizeof greeting - 1};
    else if (text_is(request->method, "POST") && text_is(request->path, "/echo"))
        *body = request->body;
#ifdef WITH_FAULTS
    else if (faults_serve(request->path))
        *body = (struct text){"Done\n", 5};
#endif
    else
        return HTTP_NOT_FOUND;
    return HTTP_OK;
}

static int respond(gort_writer *output, const struct http_request *request, enum http_status status,
                   struct text body, gort_time deadline) {
    int error = gort_writer_printf(
        output, deadline,
        "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n%s\r\n", (int)status,
        http_reason(status), body.size, request->keep_alive ? "" : "Connection: close\r\n");
    if (error || text_is(request->method, "HEAD"))
        return error;
    return gort_writer_write(output, body.data, body.size, deadline);
}

/* Answers one request. Returns whether the connection stays open. */
static bool exchange(gort_reader *input, gort_writer *output, gort_ctx *draining,
                     gort_time deadline) {
    struct http_request request = {0};
    struct text body = {"", 0};
    enum http_status status = read_request(input, &request, deadline);
    if (status != HTTP_OK || gort_ctx_error(draining))
        request.keep_alive = false;
    if (status == HTTP_OK)
        status = route(&request, &body);
    const char *used;
    return respond(output, &request, status, body, deadline) == 0 && request.keep_alive &&
           gort_reader_take(input, request.size, &used, deadline) > 0;
}

static void handle(gort_fd fd, gort_ctx *draining, void *arg) {
    const gort_duration timeout = *(const gort_duration *)arg;
    gort_reader *input = gort_reader_new(fd, HTTP_MAX_REQUEST);
    gort_writer *output = gort_writer_new(fd, 0);
    while (input && output && await_request(input, draining, timeout) &&
           exchange(input, output, draining, gort_after(timeout)))
        continue;
    gort_writer_close(output, gort_after(timeout));
    gort_reader_free(input);
}

static int run(int argc, char **argv) {
    char *rest = "";
    double seconds = argc > 2 ? strtod(argv[2], &rest) : 30;
    if (argc > 3 || (argc > 1 && argv[1][0] == '-') || *rest ||
        !(seconds > 0 && seconds <= 86400)) {
        fputs("usage: httpd [ADDRESS [TIMEOUT_SECONDS]]\n"
              "The defaults are 127.0.0.1:8080 and 30; the longest timeout is 86400.\n",
              stderr);
        return 2;
    }
#ifdef WITH_FAULTS
    if (!faults_start())
        return 1;
#endif
    gort_duration timeout = (gort_duration)(seconds * (double)GORT_SECOND);
    return serve(argc > 1 ? argv[1] : "127.0.0.1:8080", 2 * timeout, handle, &timeout);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
