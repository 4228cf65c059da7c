/* recipient.h: the code that is to get a system call's result, and whether it can take an error.
 *
 * No manual gives ECANCELED as an error of poll, and libuv, ZeroMQ and libev abort on an error that
 * is not in the manual. They would take EINTR, but libcurl and libpq try again after that, and to
 * the kernel all of them look alike. What differs is the code. So a wait is made to fail only where
 * that is an error like any other, or where the code has no means to treat it as fatal. */
#ifndef GORT_SCHED_GOROUTINE_RECIPIENT_H
#define GORT_SCHED_GOROUTINE_RECIPIENT_H

#include <stdbool.h>

#include "os/waits.h"

/* Code is taken to have a strict loop if it calls both abort and eventfd. The program's own code is
 * whatever is in its executable or uses gort: a static library cannot be told from that. */
enum recipient_kind {
    RECIPIENT_TOLERANT, /* own code with no strict loop, or a library that cannot end the process */
    RECIPIENT_OWN_LOOP, /* own code with one */
    RECIPIENT_CLIENT,   /* a library that can end the process, but has to outlive its connections */
    RECIPIENT_LOOP,     /* one with a strict loop, or of which nothing is known */
    RECIPIENT_STDIO, /* stdio writing, which on an error discards its buffer, whoever filled it */
};

struct recipient {
    enum recipient_kind kind;
    const char *path; /* of its object; good while the thread is in the call */
};

/* In a signal handler that has cut `call` short. */
struct recipient gort__recipient_of(const struct arch_call *call, const ucontext_t *context);

static inline bool gort__takes_an_error(enum recipient_kind kind, struct os_wait wait) {
    switch (kind) {
    case RECIPIENT_TOLERANT:
        return true;
    case RECIPIENT_OWN_LOOP:
        return !wait.is_loop;
    case RECIPIENT_CLIENT:
        return wait.is_fallible || wait.watches_socket;
    case RECIPIENT_LOOP:
        return wait.is_fallible;
    default:
        return false;
    }
}

#endif
