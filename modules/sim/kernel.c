/* kernel.c: the core's system calls. Those on sockets are answered here, and the rest passed on.
 *
 * Standing at the level of the kernel's interface, it needs to know nothing of how the core does
 * its I/O. A simulated descriptor has a number far above any real one, so if the program makes a
 * call of its own on one, that fails with EBADF. */
#include "kernel.h"

#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/race.h"
#include "files.h"
#include "io/linger.h"
#include "io/table.h"
#include "network.h"
#include "os/call.h"
#include "sched/proc/watch.h"
#include "sync/waitq.h"

enum { FIRST_NUMBER = 1 << 23, MOST_DESCRIPTORS = 1 << 17 };

static struct {
    struct socket *sockets[MOST_DESCRIPTORS];
    int used; /* no later slot has been */
    int spare[MOST_DESCRIPTORS], spare_count;
    _Atomic uint64_t pollers; /* only its address is used, to name their queue */
} table;

static bool is_simulated(int fd) {
    return fd >= FIRST_NUMBER && fd < FIRST_NUMBER + MOST_DESCRIPTORS && gort__sim_is_here();
}

static struct socket *find(int fd) {
    return is_simulated(fd) ? table.sockets[fd - FIRST_NUMBER] : NULL;
}

/* A real file is no part of the run. */
uintptr_t gort__sim_fd_object(int64_t fd) {
    return fd < 0 ? OBJECT_NONE : (fd & MAX_NUMBER) < FIRST_NUMBER ? OBJECT_QUIET : (uintptr_t)fd;
}

bool gort__sim_fd_is_lost(int64_t fd) {
    const struct socket *s = fd >= 0 ? find((int)(fd & MAX_NUMBER)) : NULL;
    return s && s->is_lost;
}

static bool is_full(void) {
    return table.used == MOST_DESCRIPTORS && table.spare_count == 0;
}

static int install(struct socket *s) {
    int slot = table.spare_count > 0 ? table.spare[--table.spare_count] : table.used++;
    table.sockets[slot] = s;
    return FIRST_NUMBER + slot;
}

static int close_socket(struct socket *s, int fd) {
    table.sockets[fd - FIRST_NUMBER] = NULL;
    table.spare[table.spare_count++] = fd - FIRST_NUMBER;
    s->deliver = NULL;
    gort__sim_socket_touch(s);
    gort__sim_socket_close(s);
    return 0;
}

void gort__sim_kernel_end(void) {
    gort__sim_files_end(table.used > table.spare_count || gort__sim.verdict != 0);
    while (table.used > 0) {
        table.sockets[--table.used] = NULL;
    }
    table.spare_count = 0;
}

/* ---- Waiting ---- */

int gort__poller_open(poller_fn deliver) {
    (void)deliver;
    return 0;
}

int gort__poller_add(int os_fd, uint32_t epoll_events, uint64_t token, poller_fn deliver) {
    struct socket *s = find(os_fd);
    if (!s) {
        return gort__sim_refuse("a real descriptor");
    }
    s->events = epoll_events;
    s->token = token;
    s->deliver = deliver;
    gort__sim_socket_touch(s);
    return 0;
}

void gort__poller_remove(int os_fd) {
    if (find(os_fd)) {
        find(os_fd)->deliver = NULL;
    }
}

void gort__poller_forget(int os_fd) {
    gort__poller_remove(os_fd);
}

/* A simulated peer does not outlive the process. */
void gort__linger_finish(void) {}

/* The bits of poll and of epoll are the same. */
static uint32_t ready_among(const struct socket *s, uint32_t events) {
    return gort__sim_socket_events(s) & (events | POLLERR | POLLHUP);
}

void gort__sim_kernel_poll(void) {
    struct socket *s = gort__sim_network_next_changed();
    if (!s) {
        return;
    }
    struct g *loop = &gort__current_m()->g0;
    struct g_list woken = {0};
    for (; s; s = gort__sim_network_next_changed()) {
        if (s->deliver && ready_among(s, s->events)) {
            s->deliver(s->token, ready_among(s, s->events), &woken);
        }
    }
    gort__ready_all(loop, &woken);
    gort__waitq_wake_all(loop, &table.pollers);
    gort__sim_clock_note_progress();
}

static int poll_once(struct pollfd *fds, size_t count) {
    int ready = 0;
    for (struct pollfd *entry = fds; count > 0; entry++, count--) {
        if (entry->fd >= 0 && !is_simulated(entry->fd)) {
            return gort__sim_refuse("a real descriptor");
        }
        const struct socket *s = find(entry->fd);
        entry->revents = (short)(s               ? ready_among(s, (uint16_t)entry->events)
                                 : entry->fd < 0 ? 0
                                                 : POLLNVAL);
        ready += entry->revents != 0;
    }
    return ready;
}

/* The core's own wakes up now and then to look for closed descriptors, which would hide a deadlock
 * behind a century of such steps. */
int gort_poll(struct pollfd *fds, size_t n, gort_time deadline) {
    if ((n > 0 && !fds) || n > INT32_MAX) {
        return -EINVAL;
    }
    for (size_t i = 0; i < n; i++) {
        fds[i].revents = 0;
    }
    struct g *self = gort__enter();
    int result = deadline.ns != NO_WAIT && gort__cancelled(self) ? -ECANCELED : 0;
    while (result == 0 && (result = poll_once(fds, n)) == 0) {
        result = deadline.ns == NO_WAIT         ? -EAGAIN
                 : deadline.ns <= gort__sim.now ? -ETIMEDOUT
                                                : gort__waitq_wait(self, &table.pollers, 0, WAIT_IO,
                                                                   WAIT_CANCELS, deadline.ns);
        int last_look = result == -ETIMEDOUT ? poll_once(fds, n) : 0;
        result = last_look ? last_look : result;
    }
    gort__leave(self);
    return result;
}

int gort_os_fd_wait(int os_fd, int events, gort_time deadline) {
    if (events <= 0 || events > (GORT_READABLE | GORT_WRITABLE)) {
        return -EINVAL;
    }
    int wanted = (events & GORT_READABLE ? POLLIN : 0) | (events & GORT_WRITABLE ? POLLOUT : 0);
    struct pollfd entry = {.fd = os_fd, .events = (short)wanted};
    int result = os_fd < 0 ? -EBADF : gort_poll(&entry, 1, deadline);
    if (result < 0 || (entry.revents & (POLLNVAL | POLLHUP | POLLERR))) {
        return result < 0 ? result : entry.revents & POLLNVAL ? -EBADF : events;
    }
    return (entry.revents & POLLIN ? GORT_READABLE : 0) |
           (entry.revents & POLLOUT ? GORT_WRITABLE : 0);
}

/* ---- Calls on a socket ---- */

static int open_socket(int family, int type) {
    return is_full() ? -EMFILE
                     : install(gort__sim_socket_new(gort__sim.host, (sa_family_t)family,
                                                    (type & 0xf) == SOCK_STREAM));
}

static int accept_on(struct socket *listener, void *peer, socklen_t *size) {
    struct socket *s;
    int error = is_full() ? -EMFILE : gort__sim_socket_accept(listener, &s);
    if (error) {
        return error;
    }
    gort__sim_address_export(s, &s->peer, peer, size);
    return install(s);
}

static int get_option(struct socket *s, int level, int option, int *value) {
    if (level != SOL_SOCKET || (option != SO_ERROR && option != SO_TYPE)) {
        return -ENOPROTOOPT;
    }
    *value = option == SO_ERROR ? s->error : s->is_stream ? SOCK_STREAM : SOCK_DGRAM;
    s->error = option == SO_ERROR ? 0 : s->error;
    return 0;
}

/* As in TCP, the end of a stream counts as one. */
static int count_bytes(const struct list *packets) {
    size_t count = 0;
    for (const struct link *link = packets->first; link; link = link->next) {
        const struct packet *packet = (const struct packet *)link;
        count += packet->size - packet->taken + (packet->kind == PACKET_END);
    }
    return (int)count;
}

static ssize_t receive_from(struct socket *s, struct iovec into, int flags, void *from,
                            socklen_t *size) {
    struct msghdr message = {
        .msg_name = from, .msg_namelen = from ? *size : 0, .msg_iov = &into, .msg_iovlen = 1};
    ssize_t result = gort__sim_socket_receive(s, &message, flags);
    if (from && result >= 0) {
        *size = message.msg_namelen;
    }
    return result;
}

static ssize_t send_to(struct socket *s, struct iovec data, void *to, socklen_t size) {
    return gort__sim_socket_send(
        s,
        &(struct msghdr){.msg_name = to, .msg_namelen = size, .msg_iov = &data, .msg_iovlen = 1});
}

/* Any other call's first argument is likely an address, whose low half only looks like a number. */
#define NOT_ON_A_SOCKET LONG_MIN

union argument {
    long number;
    void *pointer;
};

static long call_on_socket(long number, struct socket *s, const union argument *a) {
    struct iovec buffer = {a[1].pointer, (size_t)a[2].number};
    switch (number) {
    case SYS_bind:
        return gort__sim_socket_bind(s, a[1].pointer, (socklen_t)a[2].number);
    case SYS_listen:
        return gort__sim_socket_listen(s);
    case SYS_connect:
        return gort__sim_socket_connect(s, a[1].pointer, (socklen_t)a[2].number);
    case SYS_accept4:
        return accept_on(s, a[1].pointer, a[2].pointer);
    case SYS_shutdown:
        return gort__sim_socket_shut(s);
    case SYS_close:
        return close_socket(s, (int)a[0].number);
    case SYS_getsockname:
        gort__sim_address_export(s, &s->local, a[1].pointer, a[2].pointer);
        return 0;
    case SYS_getpeername:
        gort__sim_address_export(s, &s->peer, a[1].pointer, a[2].pointer);
        return s->state == SOCKET_OPEN ? 0 : -ENOTCONN;
    case SYS_setsockopt:
        if ((int)a[1].number == IPPROTO_IPV6 && (int)a[2].number == IPV6_V6ONLY) {
            s->v6_only = *(const int *)a[3].pointer;
        }
        return 0;
    case SYS_getsockopt:
        return get_option(s, (int)a[1].number, (int)a[2].number, a[3].pointer);
    case SYS_ioctl: /* nothing is ever unsent */
        *(int *)a[2].pointer = (unsigned)a[1].number == TIOCOUTQ   ? count_bytes(&s->outbox)
                               : (unsigned)a[1].number == FIONREAD ? count_bytes(&s->inbox)
                                                                   : 0;
        return 0;
    case SYS_sendto:
        return send_to(s, buffer, a[4].pointer, (socklen_t)a[5].number);
    case SYS_sendmsg:
        return gort__sim_socket_send(s, a[1].pointer);
    case SYS_sendfile: /* the core then reads the file and writes it */
        return -EINVAL;
    case SYS_recvfrom:
        return receive_from(s, buffer, (int)a[3].number, a[4].pointer, a[5].pointer);
    case SYS_recvmsg:
        return gort__sim_socket_receive(s, a[1].pointer, (int)a[2].number);
    default:
        return NOT_ON_A_SOCKET;
    }
}

/* Returns false if the call is the real kernel's. */
static bool simulate(long number, const union argument *a, long *result) {
    int fd = (int)a[0].number;
    if (number == SYS_socket) {
        *result = open_socket(fd, (int)a[1].number);
    } else if (number == SYS_ppoll && a[1].number > 0 &&
               is_simulated(((struct pollfd *)a[0].pointer)->fd)) {
        *result = poll_once(a[0].pointer, (size_t)a[1].number);
    } else if (number == SYS_unlinkat) { /* a Unix socket has no file here */
        *result = 0;
    } else if (number == SYS_prlimit64 && a[1].number == RLIMIT_NOFILE && a[3].pointer) {
        *(struct rlimit *)a[3].pointer = (struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS};
        *result = 0;
    } else if (find(fd)) {
        *result = call_on_socket(number, find(fd), a);
        return *result != NOT_ON_A_SOCKET;
    } else {
        return false;
    }
    return true;
}

/* Like libc's, it reads six arguments however many it was given. */
__attribute__((no_sanitize("address"))) long gort__sim_syscall(long number, ...) {
    union argument a[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(a); i++) {
        a[i].number = va_arg(arguments, long);
    }
    va_end(arguments);

    long result = 0;
    bool simulated = false;
    if (gort__sim_is_here()) {
        gort__race_ignore_begin();
        simulated = simulate(number, a, &result);
        gort__race_ignore_end();
    }
    if (!simulated && number == SYS_socket) {
        result = gort__sim_refuse("a socket outside gort_sim_run");
    } else if (!simulated) {
        return syscall(number, a[0].number, a[1].number, a[2].number, a[3].number, a[4].number,
                       a[5].number);
    }
    errno = result < 0 ? (int)-result : errno;
    return result < 0 ? -1 : result;
}

int gort__sim_close(int fd) {
    return is_simulated(fd) ? (int)gort__sim_syscall(SYS_close, fd) : close(fd);
}
