/* dial.c: connecting, to a path or to whichever of a name's addresses answers first.
 *
 * The addresses race as in RFC 8305. Each has a head start on the next, and stays in the race until
 * it fails or another wins. The caller's goroutine runs all of it. */
#include "io/resolve.h"
#include "io/socket.h"
#include "os/io.h"

/* The RFC's usual head start, and its least. */
#define HEAD_START (250 * MILLISECOND)
#define LEAST_HEAD_START (10 * MILLISECOND)
/* How long an attempt may keep a descriptor that the next needs: enough to resend a lost SYN. */
#define FAIR_TRIAL (2 * SECOND)

/* ---- Paths ---- */

/* No event says when a Unix listener's queue has room again, so this asks from time to time. */
static gort_fd dial_path(const struct socket_request *request, gort_time deadline) {
    struct description is = gort__socket_new(request, NULL);
    if (is.os_fd < 0) {
        return is.os_fd;
    }
    const gort_addr *path = &request->endpoint.literal;
    int error = 0;
    for (int64_t pause = MILLISECOND; !error; pause = gort__earlier(2 * pause, SECOND / 10)) {
        error = gort__os_socket_connect(is.os_fd, &path->storage, path->size);
        if (error != -EAGAIN || deadline.ns == NO_WAIT) {
            break;
        }
        int64_t now = gort__os_now();
        error =
            deadline.ns <= now ? -ETIMEDOUT : gort_sleep(gort__earlier(pause, deadline.ns - now));
    }
    return gort__socket_open_unless(error, &is);
}

/* ---- One attempt ---- */

/* Attempt i is at found.addresses[i]. */
struct race {
    const struct socket_request *request;
    struct candidates found;
    int64_t deadline;
    int begun, running;
    int64_t next_start;
    int winner;                            /* or -1 */
    gort_fd handles[MAX_CANDIDATES];       /* so that the winner keeps its registration */
    struct pollfd sockets[MAX_CANDIDATES]; /* once an attempt has failed, its fd is the error */
    int64_t starts[MAX_CANDIDATES];
};

static bool is_unspecified(const union ip_address *ip) {
    const struct in6_addr *v6 = &ip->v6.sin6_addr;
    return ip->any.sa_family == AF_INET
               ? ip->v4.sin_addr.s_addr == INADDR_ANY
               : IN6_IS_ADDR_UNSPECIFIED(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr32[3] == 0);
}

/* TCP lets a socket meet itself, if it is given the very port that it dials and nobody listens. */
static bool is_own_peer(int os_fd, const union ip_address *peer) {
    union ip_address local = {.v6 = {0}};
    gort__os_socket_local(os_fd, &local, &(socklen_t){sizeof local});
    return local.v4.sin_port == peer->v4.sin_port &&
           (local.any.sa_family == AF_INET
                ? local.v4.sin_addr.s_addr == peer->v4.sin_addr.s_addr
                : IN6_ARE_ADDR_EQUAL(&local.v6.sin6_addr, &peer->v6.sin6_addr));
}

static void drop_out(struct race *race, int i, int error) {
    gort__descriptor_discard(race->handles[i]);
    race->sockets[i].fd = error;
    race->running--;
    race->next_start = 0;
}

/* The first call begins to connect, and each later one learns how that is going. */
static void try_connecting(struct race *race, int i) {
    union ip_address *peer = &race->found.addresses[i];
    int os_fd = race->sockets[i].fd;
    int error = gort__os_socket_connect(os_fd, peer, gort__ip_size(peer));
    if (error == -EINPROGRESS) { /* on loopback it is over already */
        error = gort__os_socket_connect(os_fd, peer, gort__ip_size(peer));
    }
    if (error == 0 && is_unspecified(peer)) { /* Linux has chosen one of this machine's */
        error = gort__os_socket_peer(os_fd, peer, &(socklen_t){sizeof *peer});
        error = error ? -ECONNRESET : 0;
    }
    if (error == 0 && race->request->endpoint.type == SOCK_STREAM && is_own_peer(os_fd, peer)) {
        gort__os_socket_abort_on_close(
            os_fd); /* or TIME_WAIT would keep the port from its server */
        error = -ECONNREFUSED;
    }
    if (error == 0) {
        race->winner = i;
    } else if (error != -EALREADY) {
        drop_out(race, i, error);
    }
}

/* ---- The race ---- */

/* When time is short, it is shared out so that every address is tried. */
static int64_t head_start(const struct race *race, int64_t now) {
    int64_t end = gort__earlier(race->deadline, gort_ctx_deadline(gort_ctx_current()).ns);
    int64_t share = end <= now ? 0 : (end - now) / (race->found.count - race->begun);
    return share < LEAST_HEAD_START ? LEAST_HEAD_START : gort__earlier(share, HEAD_START);
}

static void free_a_descriptor(struct race *race, int64_t now) {
    int oldest = 0;
    while (race->sockets[oldest].fd < 0) {
        oldest++;
    }
    if (now - race->starts[oldest] >= FAIR_TRIAL) {
        drop_out(race, oldest, -ETIMEDOUT);
    }
}

static void begin_attempt(struct race *race, int64_t now) {
    int i = race->begun;
    struct description is = gort__socket_new(race->request, &race->found.addresses[i]);
    race->next_start = now + head_start(race, now);
    if ((is.os_fd == -EMFILE || is.os_fd == -ENFILE) && race->running > 0) {
        free_a_descriptor(race, now);
        return;
    }
    race->begun++;
    gort_fd fd = race->handles[i] = is.os_fd < 0 ? is.os_fd : gort__descriptor_open(&is, 0);
    race->sockets[i] = (struct pollfd){.fd = fd < 0 ? (int)fd : is.os_fd, .events = POLLOUT};
    race->starts[i] = now;
    if (fd < 0) {
        race->next_start = 0;
        return;
    }
    race->running++;
    try_connecting(race, i);
}

/* Returns 0 once an attempt has news or the next is due, or else the error that ends the race. */
static int await_attempts(struct race *race) {
    bool next_comes_first = race->begun < race->found.count && race->next_start < race->deadline;
    int64_t until = next_comes_first ? race->next_start : race->deadline;
    int ready = gort_poll(race->sockets, (size_t)race->begun, GORT_TIME(until));
    if (ready < 0) {
        return ready == -ETIMEDOUT && next_comes_first ? 0 : ready;
    }
    for (int i = 0; i < race->begun && race->winner < 0; i++) {
        if (race->sockets[i].revents) {
            try_connecting(race, i);
        }
    }
    return 0;
}

/* That of the first address, unless this machine lacks its family. */
static int most_telling_error(const struct race *race) {
    int error = -EAFNOSUPPORT;
    for (int i = 0; i < race->begun && (error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL); i++) {
        error = race->sockets[i].fd;
    }
    return error;
}

static void close_losers(void *arg) {
    const struct race *race = arg;
    for (int i = 0; i < race->begun; i++) {
        if (race->sockets[i].fd >= 0 && i != race->winner) {
            gort__descriptor_discard(race->handles[i]);
        }
    }
}

/* Returns 0, having found a winner, or an error. */
static int run_race(struct race *race) {
    GORT_DEFER(close_losers, race); /* the caller's function may panic */
    int error = 0;
    while (!error && race->winner < 0) {
        int64_t now = gort__os_now();
        if (race->begun < race->found.count && race->next_start <= now) {
            begin_attempt(race, now);
        } else {
            error = race->running > 0 ? await_attempts(race) : most_telling_error(race);
        }
    }
    return error;
}

static gort_fd dial_ip(const struct socket_request *request, gort_time deadline) {
    struct race race = {.request = request, .deadline = deadline.ns, .winner = -1};
    int error = gort__resolve(&request->endpoint, FOR_DIALING, deadline, &race.found);
    error = error ? error : run_race(&race);
    if (error) {
        return error;
    }
    gort_fd fd = race.handles[race.winner];
    struct g *self = gort__enter();
    struct descriptor *d = gort__descriptor_lock(fd);
    d->is.peer = race.found.addresses[race.winner]; /* nobody else has been told of it yet */
    gort__descriptor_unlock(d);
    gort__leave(self);
    return fd;
}

gort_fd gort_dial_with(const char *network, const char *address, gort_socket_fn prepare, void *arg,
                       gort_time deadline) {
    struct socket_request request = {.prepare = prepare, .arg = arg};
    int error = gort__endpoint_parse(&request.endpoint, network, address);
    if (error) {
        return error;
    }
    if (deadline.ns != NO_WAIT && gort__cancelled(gort__self())) {
        return -ECANCELED;
    }
    return request.endpoint.family == AF_UNIX ? dial_path(&request, deadline)
                                              : dial_ip(&request, deadline);
}

gort_fd gort_dial(const char *network, const char *address, gort_time deadline) {
    return gort_dial_with(network, address, NULL, NULL, deadline);
}
