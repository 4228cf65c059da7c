/* cancelled.h: the rule that an ended context wins even over a call that has no need to wait.
 *
 * This folder is built on gort.h and system calls. Nothing in it knows of Gs, Ms or Ps. */
#ifndef GORT_TOOLKIT_CANCELLED_H
#define GORT_TOOLKIT_CANCELLED_H

#include <gort.h>

static inline bool gort__call_is_cancelled(gort_time deadline) {
    return deadline.ns != GORT_NO_WAIT.ns && gort_ctx_error(gort_ctx_current()) != 0;
}

#endif
