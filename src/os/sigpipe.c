#include "os/sigpipe.h"

#include <limits.h>
#include <time.h>

#include "os/call.h"

void gort__os_sigpipe_hold(struct sigpipe_hold *hold) {
    sigset_t before, pending;
    sigemptyset(&hold->set);
    sigaddset(&hold->set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &hold->set, &before);
    hold->was_blocked = sigismember(&before, SIGPIPE);
    hold->was_pending =
        hold->was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
}

/* It names errno, and its callers park between attempts. */
__attribute__((noinline)) void gort__os_sigpipe_end_hold(const struct sigpipe_hold *hold,
                                                         bool may_be_raised) {
    if (may_be_raised && !hold->was_pending) { /* with no time to wait, there is no EINTR */
        GORT_OS_SYSCALL(SYS_rt_sigtimedwait, &hold->set, NULL, &(struct timespec){0},
                        NSIG / CHAR_BIT);
    }
    if (!hold->was_blocked) {
        pthread_sigmask(SIG_UNBLOCK, &hold->set, NULL);
    }
}
