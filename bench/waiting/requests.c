#include "requests.h"

#include "ledger.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

/* Connection i carries the requests i, i + connection_count and so on, in that order. */
struct connection {
    int fd;
    int64_t to_send, to_answer; /* the next request of each kind */
};

static struct connection *connections;
static int64_t connection_count;
static int64_t first_unsent;
static int epoll_fd;

static int must_succeed(int result, const char *call) {
    if (result < 0)
        fail("%s: %s", call, strerror(errno));
    return result;
}

static void dial(int64_t index) {
    int fd = must_succeed(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
    const int on = 1;
    const struct linger reset = {.l_onoff = 1}; /* leaves no port in TIME_WAIT */
    must_succeed(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
    must_succeed(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "SO_LINGER");
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)ledger->port),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (connect(fd, (struct sockaddr *)&server, sizeof server) != 0 && errno != EINPROGRESS)
        fail("connect: %s", strerror(errno));
    connections[index] = (struct connection){fd, index, index};
    struct epoll_event interest = {EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = &connections[index]}};
    must_succeed(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &interest), "epoll_ctl");
}

/* One that is still connecting is tried again when it becomes writable. */
static void send_requests(struct connection *conn) {
    while (conn->to_send < first_unsent && send(conn->fd, "?", 1, MSG_NOSIGNAL) == 1)
        conn->to_send += connection_count;
}

static void take_replies(struct connection *conn) {
    for (char reply; conn->to_answer < conn->to_send; conn->to_answer += connection_count) {
        ssize_t got = read(conn->fd, &reply, 1);
        if (got < 0 && errno == EAGAIN)
            return;
        if (got != 1 || reply != '?')
            fail("a request was not echoed");
        ledger->done[conn->to_answer] = now_ns();
    }
    if (conn->to_answer >= ledger->events)
        close(conn->fd);
}

void requests_begin(void) {
    struct rlimit files;
    must_succeed(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
    files.rlim_cur = files.rlim_max;
    must_succeed(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");

    epoll_fd = must_succeed(epoll_create1(0), "epoll_create1");
    connection_count = ledger->kept_connections ? ledger->kept_connections : ledger->events;
    connections = calloc((size_t)connection_count, sizeof *connections);
    if (!connections)
        fail("no memory for the connections");
    for (int64_t i = 0; i < ledger->kept_connections; i++)
        dial(i);
}

static void send_what_is_due(void) {
    for (int64_t end = first_not_due(first_unsent); first_unsent < end;) {
        int64_t request = first_unsent++;
        if (!ledger->kept_connections)
            dial(request);
        send_requests(&connections[request % connection_count]);
    }
}

static void serve_ready_connections(int64_t until) {
    int64_t wait = until - now_ns();
    struct timespec timeout = to_timespec(wait > 0 ? wait : 0);
    ppoll(&(struct pollfd){epoll_fd, POLLIN, 0}, 1, &timeout, NULL); /* finer than epoll_wait's */
    struct epoll_event ready[256];
    int count = must_succeed(epoll_wait(epoll_fd, ready, 256, 0), "epoll_wait");
    for (int i = 0; i < count; i++) {
        send_requests(ready[i].data.ptr);
        take_replies(ready[i].data.ptr);
    }
}

void requests_run_until(int64_t end) {
    do {
        send_what_is_due();
        int64_t next = first_unsent < ledger->events ? due_time(first_unsent) : end;
        serve_ready_connections(next < end ? next : end);
    } while (now_ns() < end);
}
