/* descriptors.c: system calls on descriptors. The sockets and epoll instances are real, so after
 * any call that could make one ready, the instances that have a sleeper are polled. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "kernel.h"
#include "sleep.h"
#include "threads.h"

static struct file {
    struct thread *described; /* if it is /proc/self/task/ID/stat */
    struct file *epoll;       /* that it was last added to */
    picos list_lock, mutex;   /* if it is an epoll: when those will be free */
} files[MAX_FDS];

static struct thread *pollers;

static struct file *file_of(long fd) {
    return &files[fd & (MAX_FDS - 1)];
}

static void wake_pollers(void) {
    for (struct thread *t = pollers; t;) {
        struct pollfd entry = {(int)((const struct file *)t->awaited - files), POLLIN, 0};
        bool woke = poll(&entry, 1, 0) > 0 && wake(&pollers, t->awaited, 1);
        t = woke ? pollers : t->next_waiting;
    }
}

long wait_for_events(const long *args, picos deadline, void **frame) {
    struct file *epoll = file_of(args[0]);
    for (;;) {
        long count = call_host(SYS_epoll_wait, (long[6]){args[0], args[1], args[2], 0});
        if (count > 0) {
            take_kernel_lock(LOCK_EPOLL_MUTEX, &epoll->mutex, 2 + count, count * 60 * NS, frame);
            take_kernel_lock(LOCK_EPOLL_LIST, &epoll->list_lock, 2, 0, frame);
            charge(count * EVENT_COST);
        }
        if (count != 0 || deadline <= now || !sleep_on(&pollers, epoll, deadline)) {
            return count;
        }
        catch_up();
    }
}

/* Makes /proc give a thread's modelled state, and not that of the real thread behind it. */
static void imitate_proc(long number, const long *args, long result) {
    struct file *file = file_of(args[0]);
    char *text = (char *)args[1];
    int tid, length = 0;
    if (number == SYS_openat && result >= 0 &&
        sscanf(text, "/proc/self/task/%d/stat%n", &tid, &length) == 1 && length > 0) {
        file_of(result)->described = thread_by_id(tid);
    } else if (number == SYS_read && result > 0 && file->described) {
        char *name_end = memrchr(text, ')', (size_t)result);
        name_end[2] = file->described->state == ASLEEP ? 'S' : 'R';
    } else if (number == SYS_close) {
        file->described = NULL;
    }
}

static bool reaches_peer(long number) {
    return number == SYS_write || number == SYS_writev || number == SYS_sendto ||
           number == SYS_sendmsg || number == SYS_connect || number == SYS_close ||
           number == SYS_shutdown;
}

long use_descriptor(long number, const long *args, void **frame) {
    static picos files_lock;
    struct file *file = file_of(args[0]);
    long result = call_host(number, args);
    imitate_proc(number, args, result);
    if (number == SYS_epoll_ctl) {
        file_of(args[2])->epoll = file;
        wake_pollers();
        take_kernel_lock(LOCK_EPOLL_MUTEX, &file->mutex, 4, 400 * NS, frame);
    } else if (reaches_peer(number)) {
        wake_pollers();
        if (file->epoll) { /* the peer's is taken to be the same */
            take_kernel_lock(LOCK_EPOLL_LIST, &file->epoll->list_lock, 2, 0, frame);
        }
    }
    if (number == SYS_socket || number == SYS_accept4 || number == SYS_close) {
        take_kernel_lock(LOCK_FILES, &files_lock, 2, 0, frame);
    }
    return result;
}
