#include "os/pending.h"

#include <limits.h>
#include <pthread.h>
#include <sys/signalfd.h>
#include <time.h>

#include "os/call.h"
#include "os/fd.h"

bool gort__os_signal_is_blocked(int signo) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signo) == 1;
}

/* Callers may park, so nothing that names errno may be inlined into them. */
__attribute__((noinline)) int gort__os_pending_take(const sigset_t *signals) {
    long signo =
        GORT_OS_SYSCALL(SYS_rt_sigtimedwait, signals, NULL, &(struct timespec){0}, NSIG / CHAR_BIT);
    return signo > 0 ? (int)signo : 0;
}

__attribute__((noinline)) int gort__os_pending_open(const sigset_t *signals) {
    return gort__os_fd_lift(GORT_OS_CALL(signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK)));
}
