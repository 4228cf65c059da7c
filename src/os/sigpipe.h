/* sigpipe.h: writing without SIGPIPE, where no flag asks for that. The signal is sent to the thread
 * that writes, so it can be held back there and taken away again. No park may come in between. */
#ifndef GORT_OS_SIGPIPE_H
#define GORT_OS_SIGPIPE_H

#include <signal.h>
#include <stdbool.h>

struct sigpipe_hold {
    sigset_t set;
    bool was_blocked, was_pending;
};

void gort__os_sigpipe_hold(struct sigpipe_hold *hold);
void gort__os_sigpipe_end_hold(const struct sigpipe_hold *hold, bool may_be_raised);

#endif
