/* blocked.h: seeing which system call a thread is blocked in, and making that call fail. */
#ifndef GORT_OS_BLOCKED_H
#define GORT_OS_BLOCKED_H

#include <stdbool.h>

#include "arch/call.h"

/* Returns 1 if the thread is blocked in a call that may be failed, and describes it; 0 if it is
 * doing anything else; or a negative errno. */
int gort__os_blocked_call(int thread_id, struct arch_call *call);

/* Returns 0 if the kernel's account of calls can be read and is true of this program, or else a
 * negative errno. An emulator's calls are its own, which gives -ENOTSUP. */
int gort__os_blocked_calls_probe(void);

/* In a signal handler: if the signal has cut `call` short before it did anything, makes it return
 * -ECANCELED. Otherwise changes nothing. */
void gort__os_fail_call(const struct arch_call *call, ucontext_t *context);

#endif
