/* poll.h: epoll, and the two kinds of descriptor that the runtime makes readable by itself. */
#ifndef GORT_OS_POLL_H
#define GORT_OS_POLL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

/* For where merely trying that system call draws a warning. */
void gort__os_epoll_forgo_pwait2(void);
int gort__os_epoll_open(void);
/* It replaces any registration of that file under that number. One system call is enough if
 * `expects_one` is right about there being one. */
int gort__os_epoll_add(int epoll, int fd, uint32_t events, uint64_t token, bool expects_one);
void gort__os_epoll_remove(int epoll, int fd);
/* Returns the number of events, which may be 0 before the deadline. */
int gort__os_epoll_wait(int epoll, struct epoll_event *events, int most, int64_t deadline);

/* Makes an eventfd unreadable again. */
void gort__os_counter_clear(int fd);

/* A timerfd, which is readable from `when` until it is set again. */
int gort__os_clock_fd_open(void);
void gort__os_clock_fd_set(int fd, int64_t when);

#endif
