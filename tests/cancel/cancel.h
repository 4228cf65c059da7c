/* cancel.h: cancelling a call once it has blocked. */
#ifndef TEST_CANCEL_H
#define TEST_CANCEL_H

#include "go.h"

#include <errno.h>

#define CHECK_CANCELLED(call)       \
    do {                            \
        long outcome = (call);      \
        int error = errno;          \
        CHECK_EQ(outcome, -1);      \
        CHECK_EQ(error, ECANCELED); \
    } while (0)

/* Returns once that thread is asleep in a system call other than futex. Any thread may wait. */
void await_blocked(int64_t thread_id);

/* Runs fn(arg) in gort_call_cancellable, and has a plain thread cancel it when it has blocked. */
void cancel_when_blocked(gort_fn fn, void *arg);

/* Returns a socket that listens on a free port of 127.0.0.1 and never accepts. */
int silent_listener(int *port);
int connect_to(int port);

#endif
