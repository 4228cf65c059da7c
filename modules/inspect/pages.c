/* pages.c: what is served, under the names that Go's net/http/pprof uses. */
#include "inspect.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SECONDS = 300, LARGEST_BODY = 256 << 20, CHECK_EVERY_MS = 50 };

#define PROFILE_TYPE "application/octet-stream"
#define TRACE_TYPE "application/json"

static int complain(struct request *request, int error, const char *complaint) {
    request->complaint = complaint;
    return error;
}

/* Returns them, or -EINVAL. */
static int seconds_of(const struct page *page, struct request *request) {
    const char *text = request->seconds;
    if (!text) {
        return page->default_seconds;
    }
    char *rest;
    long seconds = strtol(text, &rest, 10);
    return *rest || seconds < 1 || seconds > MOST_SECONDS
               ? complain(request, -EINVAL, "seconds must be a whole number from 1 to 300")
               : (int)seconds;
}

/* Returns 0, or -EINVAL if it ends early, since the result would pass for that of the whole time. A
 * client that has only shut down its own half cannot be told from one that has left. */
static int let_time_pass(struct request *request, int seconds) {
    gort_time start = gort_now();
    struct pollfd client = {.fd = request->socket, .events = POLLRDHUP};
    while (gort_since(start) < seconds * GORT_SECOND) {
        if (lseek(request->body, 0, SEEK_END) >= LARGEST_BODY) {
            return complain(request, -EINVAL, "the trace reached 256 MiB: ask for fewer seconds");
        }
        if (poll(&client, 1, CHECK_EVERY_MS) > 0) {
            return complain(request, -EINVAL,
                            "the client shut its connection before the time was up");
        }
    }
    return 0;
}

static int write_profile(const struct page *page, struct request *request) {
    int seconds = page->default_seconds > 0 ? seconds_of(page, request) : 0;
    int error = seconds < 0 ? seconds : gort_profile_start(page->kind, request->path);
    if (error != 0) {
        return error == -EBUSY ? complain(request, error, "that profile is being taken already")
                               : error;
    }
    int cut_short = let_time_pass(request, seconds);
    error = gort_profile_stop(page->kind);
    request->type = PROFILE_TYPE;
    return cut_short ? cut_short : error;
}

static int write_goroutines(const struct page *page, struct request *request) {
    bool as_text = request->debug && strcmp(request->debug, "0") != 0;
    return as_text ? gort_dump(request->body) : write_profile(page, request);
}

static int write_trace(const struct page *page, struct request *request) {
    int seconds = seconds_of(page, request);
    int error = seconds < 0 ? seconds : gort_trace_start(request->path);
    if (error != 0) {
        return error == -EBUSY ? complain(request, error, "a trace is being written already")
                               : error;
    }
    int cut_short = let_time_pass(request, seconds);
    error = gort_trace_stop();
    request->type = TRACE_TYPE;
    return cut_short ? cut_short : error;
}

static int write_flight(const struct page *page, struct request *request) {
    (void)page;
    request->type = TRACE_TYPE;
    int error = gort_flight_write(request->path);
    return error == -EINVAL ? complain(request, -ENODATA,
                                       "the flight recorder is off: see GORT_FLIGHT or "
                                       "gort_flight_start")
                            : error;
}

static int write_command_line(const struct page *page, struct request *request) {
    (void)page;
    int fd = open("/proc/thread-self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return -errno;
    }
    char buffer[4096];
    ssize_t size = 0, written = 0;
    while (written >= 0 && (size = read(fd, buffer, sizeof buffer)) > 0) {
        for (ssize_t done = 0; written >= 0 && done < size; done += written) {
            written = write(request->body, buffer + done, (size_t)(size - done));
        }
    }
    int error = written < 0 || size < 0 ? -errno : 0;
    close(fd);
    return error;
}

/* pprof asks this only of a profile that lacks names, and then there are none to give. */
static int write_no_symbols(const struct page *page, struct request *request) {
    (void)page;
    gort__inspect_print(request, "num_symbols: 0\n");
    return 0;
}

static int write_metrics(const struct page *page, struct request *request) {
    (void)page;
    request->type = "text/plain; version=0.0.4; charset=utf-8";
    gort__inspect_write_metrics(request);
    return 0;
}

static int write_index(const struct page *page, struct request *request);

static const struct page pages[] = {
    {"/debug/pprof/profile", write_profile, "where CPU time goes", true, GORT_PROFILE_CPU, 30},
    {"/debug/pprof/block", write_profile, "where goroutines wait", true, GORT_PROFILE_BLOCK, 5},
    {"/debug/pprof/mutex", write_profile, "whose locks they wait for", true, GORT_PROFILE_MUTEX, 5},
    {"/debug/pprof/goroutine", write_goroutines,
     "every goroutine, for pprof or <a href=\"/debug/pprof/goroutine?debug=2\">as a dump</a>", true,
     GORT_PROFILE_GOROUTINE, 0},
    {"/debug/pprof/trace", write_trace, "an execution trace, for Perfetto", true, 0, 1},
    {"/debug/pprof/flight", write_flight, "what the flight recorder holds", true, 0, 0},
    {"/debug/pprof/cmdline", write_command_line, "the command line", false, 0, 0},
    {"/metrics", write_metrics, "the runtime's counters, for Prometheus", false, 0, 0},
    {"/debug/pprof/symbol", write_no_symbols, NULL, false, 0, 0},
    {"/debug/pprof/", write_index, NULL, false, 0, 0},
    {"/debug/pprof", write_index, NULL, false, 0, 0},
    {"/", write_index, NULL, false, 0, 0},
    {0},
};

/* Nothing in it comes from the program or the client. */
static int write_index(const struct page *page, struct request *request) {
    request->type = "text/html; charset=utf-8";
    gort__inspect_print(
        request, "<!doctype html>\n<title>gort</title>\n<h1>gort %s</h1>\n<table>\n", GORT_VERSION);
    for (page = pages; page->summary; page++) {
        gort__inspect_print(request, "<tr><td><a href=\"%s\">%s</a><td>%s", page->url, page->url,
                            page->summary);
        if (page->default_seconds > 0) {
            gort__inspect_print(request, ", over <code>?seconds=%d</code>", page->default_seconds);
        }
        gort__inspect_print(request, "\n");
    }
    gort__inspect_print(request, "</table>\n");
    return 0;
}

const struct page *gort__inspect_page(const char *url) {
    const struct page *page = pages;
    while (page->url && strcmp(page->url, url) != 0) {
        page++;
    }
    return page->url ? page : NULL;
}
