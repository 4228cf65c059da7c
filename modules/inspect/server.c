/* server.c: HTTP, by libmicrohttpd, with a plain thread for each connection.
 *
 * A page is written whole to a file in memory before any of it is sent. So an error still gets its
 * status, and a slow client holds up no profile and no dump.
 *
 * Connections are accepted here, since libmicrohttpd spins while there is no free descriptor.
 * They are limited here too: version 0.9.75 hangs if one that it is given exceeds its limit. */
#include "inspect.h"

#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Costly pages cannot take every connection, so /metrics always has one. */
enum { MOST_CONNECTIONS = 16, MOST_COSTLY_REQUESTS = 6, IDLE_SECONDS = 10 };
enum { ACCEPT_AGAIN_MS = 100, COUNT_PATIENCE_SECONDS = 2 };

#define PLAIN_TEXT "text/plain; charset=utf-8"

static struct {
    pthread_mutex_t lock; /* for the next three */
    struct MHD_Daemon *daemon;
    struct listener listener;
    pthread_t acceptor;
    _Atomic int connection_count, costly_count;
    sem_t counted; /* posted when the connection that was last accepted is in the count */
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     const char *type, struct MHD_Response *response) {
    if (!response) {
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (status != MHD_HTTP_OK) { /* pprof then prints the body */
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    }
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why) {
    char line[256];
    snprintf(line, sizeof line, "%s\n", why);
    return send_response(
        connection, status, PLAIN_TEXT,
        MHD_create_response_from_buffer(strlen(line), line, MHD_RESPMEM_MUST_COPY));
}

static unsigned status_of(int error) {
    return error == -EINVAL    ? MHD_HTTP_BAD_REQUEST
           : error == -EBUSY   ? MHD_HTTP_CONFLICT
           : error == -ENODATA ? MHD_HTTP_NOT_FOUND
                               : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static enum MHD_Result serve_page(struct MHD_Connection *connection, const struct page *page) {
    /* /proc/self has no descriptors once the main thread has ended. */
    char path[sizeof "/proc/thread-self/fd/-2147483648"];
    struct request request = {
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .body = gort__inspect_lift(memfd_create("gort-inspect", MFD_CLOEXEC)),
        .path = path,
        .seconds = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds"),
        .debug = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "debug"),
        .type = PLAIN_TEXT,
    };
    if (request.body < 0) {
        return refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, strerror(errno));
    }
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", request.body);
    /* A client that is waiting for us is not idle. */
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    int error = page->write(page, &request);
    error = error ? error : request.print_error;
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    struct MHD_Response *response =
        error ? NULL
              : MHD_create_response_from_fd64((uint64_t)lseek(request.body, 0, SEEK_END),
                                              request.body);
    if (!response) {
        close(request.body);
        return refuse(connection, status_of(error),
                      request.complaint ? request.complaint : strerror(error ? -error : ENOMEM));
    }
    return send_response(connection, MHD_HTTP_OK, request.type, response);
}

static enum MHD_Result answer(void *arg, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    (void)arg, (void)version, (void)upload, (void)upload_size, (void)state;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0) {
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
    }
    const struct page *page = gort__inspect_page(url);
    if (!page) {
        return refuse(connection, MHD_HTTP_NOT_FOUND, "no such page: /debug/pprof/ lists them");
    }
    bool has_room =
        atomic_fetch_add(&server.costly_count, page->is_costly) < MOST_COSTLY_REQUESTS ||
        !page->is_costly;
    enum MHD_Result result =
        has_room ? serve_page(connection, page)
                 : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "too many requests at once");
    atomic_fetch_sub(&server.costly_count, page->is_costly);
    return result;
}

static void count_connection(void *arg, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode change) {
    (void)arg, (void)connection, (void)state;
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        atomic_fetch_add(&server.connection_count, 1);
        sem_post(&server.counted);
    } else {
        atomic_fetch_sub(&server.connection_count, 1);
    }
}

/* Returns false if it is no use trying again at once. */
static bool accept_one(void) {
    if (atomic_load(&server.connection_count) >= MOST_CONNECTIONS) {
        return false;
    }
    struct sockaddr_storage storage;
    struct sockaddr *peer = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    int fd =
        gort__inspect_lift(accept4(server.listener.fd, peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (fd < 0) {
        return errno == EAGAIN;
    }
    while (sem_trywait(&server.counted) == 0) {
    }
    /* The library closes one that it cannot take, and may find that out only later, in silence. */
    if (MHD_add_connection(server.daemon, fd, peer, size) != MHD_YES) {
        return false;
    }
    sem_timedwait(&server.counted,
                  &(struct timespec){.tv_sec = time(NULL) + COUNT_PATIENCE_SECONDS});
    return true;
}

/* It ends when the listener is shut down, which poll reports whatever it was asked. */
static void *keep_accepting(void *unused) {
    for (bool is_eager = true;; is_eager = accept_one()) {
        struct pollfd listener = {.fd = server.listener.fd, .events = is_eager ? POLLIN : 0};
        poll(&listener, 1, is_eager ? -1 : ACCEPT_AGAIN_MS);
        if (listener.revents & ~POLLIN) {
            return unused;
        }
    }
}

/* libmicrohttpd takes the lowest free descriptor, and a program that started without 0 to 2 may yet
 * print there. So those are filled meanwhile, with what can no more be used than a closed one. */
static struct MHD_Daemon *start_daemon(void) {
    int fillers[STDERR_FILENO + 1], count = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            fillers[count++] = open("/", O_PATH | O_CLOEXEC);
        }
    }
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
            MHD_USE_NO_LISTEN_SOCKET,
        0, NULL, NULL, answer, NULL, MHD_OPTION_NOTIFY_CONNECTION, count_connection, NULL,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    while (count > 0) {
        close(fillers[--count]);
    }
    return daemon;
}

/* They inherit a full mask, and so take none of the program's signals. */
static bool start_threads(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sem_init(&server.counted, 0, 0);
    server.daemon = start_daemon();
    if (server.daemon && pthread_create(&server.acceptor, NULL, keep_accepting, NULL) != 0) {
        MHD_stop_daemon(server.daemon);
        server.daemon = NULL;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return server.daemon != NULL;
}

static int start_locked(const char *address) {
    int error = server.daemon ? -EBUSY : gort__inspect_listen(&server.listener, address);
    if (error != 0) {
        return error;
    }
    if (!start_threads()) {
        gort__inspect_unlisten(&server.listener);
        return -EAGAIN;
    }
    return server.listener.port;
}

int gort_inspect_serve(const char *address) {
    int errno_before = errno;
    pthread_mutex_lock(&server.lock);
    int result = address ? start_locked(address) : -EINVAL;
    pthread_mutex_unlock(&server.lock);
    errno = errno_before;
    return result;
}

int gort_inspect_stop(void) {
    int errno_before = errno;
    pthread_mutex_lock(&server.lock);
    int result = server.daemon ? 0 : -EINVAL;
    if (server.daemon) {
        shutdown(server.listener.fd, SHUT_RDWR);
        pthread_join(server.acceptor, NULL);
        MHD_stop_daemon(server.daemon);
        server.daemon = NULL;
        gort__inspect_unlisten(&server.listener);
    }
    pthread_mutex_unlock(&server.lock);
    errno = errno_before;
    return result;
}
