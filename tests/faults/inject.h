/* inject.h: makes the runtime's calls into libc and the kernel fail. The harness's are spared,
 * since it reads /proc through stdio. */
#ifndef TEST_INJECT_H
#define TEST_INJECT_H

#include <stdbool.h>

/* Kinds of call, to be combined with `|`. One call may be of several. */
enum {
    CALL_ALLOCATE = 1 << 0,   /* malloc and its kin */
    CALL_MAP = 1 << 1,        /* mmap, mprotect */
    CALL_ADVISE = 1 << 2,     /* madvise, process_madvise */
    CALL_THREAD = 1 << 3,     /* pthread_create */
    CALL_TIMER = 1 << 4,      /* timer_create, timerfd_create */
    CALL_EPOLL = 1 << 5,      /* epoll_create1, adding to an epoll, eventfd */
    CALL_EPOLL_WAIT = 1 << 6, /* either system call */
    CALL_DESCRIPTOR = 1 << 7, /* whatever makes one */
    CALL_PROC = 1 << 8,       /* opening a file in /proc or /sys */

    CALL_ACCEPT = 1 << 20,
    CALL_MEMBARRIER = 1 << 9,
    CALL_PROCESS_MADVISE = 1 << 10,
    CALL_EPOLL_PWAIT2 = 1 << 11,
    CALL_GUARD_MARKER = 1 << 12,
    CALL_MAP_FOR_NAMES = 1 << 13, /* libbacktrace's mmap, which is not a CALL_MAP */
};

/* Counting from 1 and from now, calls `first` to `last` of these kinds fail with `error`. */
void inject(int kinds, int error, long first, long last);
void inject_end(void);
/* While paused, calls succeed and are not counted. */
void inject_pause(bool paused);

/* The kinds of the calls that have been made to fail. */
int injected_kinds(void);
/* Whether a call of one of these kinds has failed, and all that follow it will. */
bool is_outage(int kinds);
/* Blocks allocated, less blocks freed. Only a change in it means anything. */
long live_allocations(void);

#endif
