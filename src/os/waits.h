/* waits.h: what a system call waits for, told from its number and arguments.
 *
 * All of this is safe in a signal handler, and with arguments that are not what they seem. */
#ifndef GORT_OS_WAITS_H
#define GORT_OS_WAITS_H

#include <stdbool.h>

#include "arch/call.h"

/* Whether all of these bytes can be read. The kernel tries, so no signal comes. */
bool gort__os_is_readable(uintptr_t start, size_t size);

/* Whether it is of a kind that may ever be made to fail. */
bool gort__os_is_wait(long number);

struct os_wait {
    /* The world outside can make it fail at any time, as a peer can a read. */
    bool is_fallible;
    /* It is a poll or a select that watches a socket. */
    bool watches_socket;
    /* It is an epoll, or watches an eventfd or the like, as an event loop does. */
    bool is_loop;
    /* A hash of the descriptors that it waits for, or 0 if there are none. */
    uint64_t descriptors;
};

struct os_wait gort__os_wait_of(const struct arch_call *call);

/* For a call that has given EINTR in spite of SA_RESTART, and whose number is lost: the number of
 * one that takes such arguments. Where in doubt, that is of one that is never made to fail. */
long gort__os_guess_wait(const struct arch_call *call);

/* For a call that has a result above 0: whether it may be a recvmmsg that wanted more. */
bool gort__os_is_short_batch(const struct arch_call *call, long result);

#endif
