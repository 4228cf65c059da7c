#include "os/waits.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "os/call.h"
#include "os/io.h"
#include "os/pages.h"

/* Too new for some headers, and the same on every processor. */
enum { IO_URING_ENTER = 426, OPENAT2 = 437, EPOLL_PWAIT2 = 441 };

enum kind { NO_WAIT, READ, WRITE, FALLIBLE, POLL, SELECT, EPOLL, SLEEP };

/* The calls that a signal wakes. Not futex, on which glibc aborts if it does not know the error,
 * nor close, which has given up the descriptor by then, nor ioctl, which may be anything. */
static enum kind kind_of(long number) {
    /* clang-format off */
    switch (number) {
    case SYS_read: case SYS_readv: case SYS_pread64: case SYS_preadv: case SYS_preadv2:
    case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg:
        return READ;
    case SYS_write: case SYS_writev: case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2:
    case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
        return WRITE;
    case SYS_accept: case SYS_accept4: case SYS_connect:
    case SYS_sendfile: case SYS_splice: case SYS_tee: case SYS_vmsplice: case SYS_copy_file_range:
    case SYS_openat: case OPENAT2: case SYS_truncate:
    case SYS_flock: case SYS_fcntl:
    case SYS_msgrcv: case SYS_msgsnd: case SYS_mq_timedreceive: case SYS_mq_timedsend:
        return FALLIBLE;
    case SYS_ppoll:
        return POLL;
    case SYS_pselect6:
        return SELECT;
    case SYS_epoll_pwait: case EPOLL_PWAIT2:
        return EPOLL;
    case SYS_nanosleep: case SYS_clock_nanosleep: case SYS_rt_sigsuspend: case SYS_rt_sigtimedwait:
    case SYS_wait4: case SYS_waitid: case SYS_semop: case SYS_semtimedop:
    case SYS_io_getevents: case SYS_io_pgetevents: case IO_URING_ENTER:
        return SLEEP;
#ifdef SYS_poll
    case SYS_open: case SYS_creat: return FALLIBLE;
    case SYS_poll:                 return POLL;
    case SYS_select:               return SELECT;
    case SYS_epoll_wait:           return EPOLL;
    case SYS_pause:                return SLEEP;
#endif
    default:
        return NO_WAIT;
    }
    /* clang-format on */
}

bool gort__os_is_wait(long number) {
    return kind_of(number) != NO_WAIT;
}

bool gort__os_is_readable(uintptr_t start, size_t size) {
    enum { LEAST_PAGE_SIZE = 4096, LOWEST_ADDRESS = 0x10000 };
    bool readable = start >= LOWEST_ADDRESS && start + size >= start;
    for (uintptr_t at = start - start % sizeof(uint32_t); readable && at < start + size;
         at += LEAST_PAGE_SIZE - at % LEAST_PAGE_SIZE) {
        readable = !gort__os_would_fault((const void *)at);
    }
    return readable;
}

/* ---- Descriptors ---- */

/* An eventfd, a timerfd and the like have no type. */
enum { TYPELESS = 0, NOT_OPEN = -1 };

static int type_of(int fd) {
    struct stat file;
    return fd >= 0 && gort__os_fd_stat(fd, &file) == 0 ? (int)(file.st_mode & S_IFMT) : NOT_OPEN;
}

/* A library makes a pipe for its own use close-on-exec, and counts on it. Standard output is
 * everybody's, and a C++ stream that has once failed to write there stays silent. */
static bool leads_outside(int fd, bool writes) {
    int type = type_of(fd);
    if (type == S_IFIFO) {
        return !writes && GORT_OS_SYSCALL(SYS_fcntl, fd, F_GETFD) == 0;
    }
    return writes ? type == S_IFSOCK && fd > STDERR_FILENO : type != TYPELESS;
}

static void add_watched(struct os_wait *wait, int fd) {
    int type = type_of(fd);
    wait->watches_socket |= type == S_IFSOCK;
    wait->is_loop |= type == TYPELESS;
    wait->descriptors = wait->descriptors * 1000003 + (uint32_t)(fd + 1);
}

/* The memory may be anything, so sanitizers must not look. */
__attribute__((no_sanitize("address", "undefined"))) static uint32_t word_at(uintptr_t address) {
    return *(const uint32_t *)address;
}

static void add_polled(struct os_wait *wait, uintptr_t entries, uint32_t count) {
    if (gort__os_is_readable(entries, count * sizeof(struct pollfd))) {
        for (uint32_t i = 0; i < count; i++) {
            add_watched(wait, (int)word_at(entries + i * sizeof(struct pollfd)));
        }
    }
}

static void add_selected(struct os_wait *wait, uintptr_t set, uint32_t count) {
    if (gort__os_is_readable(set, (count + 31UL) / 32 * sizeof(uint32_t))) {
        for (uint32_t fd = 0; fd < count; fd++) {
            if (word_at(set + fd / 32 * sizeof(uint32_t)) >> fd % 32 & 1) {
                add_watched(wait, (int)fd);
            }
        }
    }
}

/* With the first argument lost, a read or a write is on a socket, since it has given EINTR. A poll
 * may be of anything. */
struct os_wait gort__os_wait_of(const struct arch_call *call) {
    const uintptr_t *arguments = call->arguments;
    bool is_lost = arguments[0] == (uintptr_t)ARCH_LOST;
    enum kind kind = kind_of(call->number);
    struct os_wait wait = {.is_fallible = kind == FALLIBLE, .is_loop = kind == EPOLL};
    if (kind == READ || kind == WRITE || kind == EPOLL) {
        wait.descriptors = (uint64_t)(uint32_t)arguments[0] + 1;
    }
    if (kind == READ || kind == WRITE) {
        wait.is_fallible = is_lost || leads_outside((int)arguments[0], kind == WRITE);
    } else if ((kind == POLL || kind == SELECT) && is_lost) {
        wait.watches_socket = wait.is_loop = arguments[1] || (kind == SELECT && arguments[2]);
        wait.descriptors = wait.is_loop;
    } else if (kind == POLL) {
        add_polled(&wait, arguments[0], (uint32_t)arguments[1]);
    } else if (kind == SELECT) {
        add_selected(&wait, arguments[1], (uint32_t)arguments[0]);
        add_selected(&wait, arguments[2], (uint32_t)arguments[0]);
    }
    return wait;
}

/* ---- Without the number ---- */

static bool is_address(uintptr_t argument) {
    return gort__os_is_readable(argument, 1);
}

static bool has_option(int fd, int name) {
    struct timeval value = {0};
    GORT_OS_SYSCALL(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value.tv_sec != 0 || value.tv_usec != 0;
}

/* Only the two plain waits give EINTR, and only with a timeout. */
static bool may_be_futex(const uintptr_t *arguments) {
    enum { WAIT = 0, WAIT_BITSET = 9, PRIVATE = 128, REALTIME = 256 };
    int operation = (int)arguments[1] & ~(PRIVATE | REALTIME);
    bool waits = operation == WAIT || (operation == WAIT_BITSET && (int)arguments[5] == -1);
    return waits && is_address(arguments[3]);
}

long gort__os_guess_wait(const struct arch_call *call) {
    enum { LEAST_IOCTL = 0x100 };
    const uintptr_t *arguments = call->arguments;
    if (is_address(arguments[0])) {
        return may_be_futex(arguments)    ? SYS_futex
               : is_address(arguments[1]) ? SYS_nanosleep
                                          : SYS_ppoll;
    }
    int first = (int)arguments[0];
    if (!is_address(arguments[1]) && arguments[1] >= LEAST_IOCTL) {
        return SYS_ioctl;
    }
    if (has_option(first, SO_RCVTIMEO) || has_option(first, SO_SNDTIMEO)) {
        return SYS_recvfrom;
    }
    if (type_of(first) == TYPELESS && is_address(arguments[1]) && arguments[2] != 0 &&
        !is_address(arguments[2])) {
        return SYS_epoll_pwait;
    }
    return first > STDERR_FILENO ? SYS_pselect6 : SYS_clock_nanosleep;
}

bool gort__os_is_short_batch(const struct arch_call *call, long result) {
    enum { LONGEST_BATCH = 1024 };
    uint32_t wanted = (uint32_t)call->arguments[2];
    if (result >= wanted || (call->arguments[3] & (MSG_WAITFORONE | MSG_DONTWAIT))) {
        return false;
    }
    if (call->number != ARCH_LOST) {
        return call->number == SYS_recvmmsg;
    }
    int type = SOCK_STREAM;
    GORT_OS_SYSCALL(SYS_getsockopt, (int)call->arguments[0], SOL_SOCKET, SO_TYPE, &type,
                    &(socklen_t){sizeof type});
    return type != SOCK_STREAM && wanted <= LONGEST_BATCH &&
           gort__os_is_readable(call->arguments[1], wanted * sizeof(struct mmsghdr));
}
