#include "os/orphans.h"

#include <signal.h>
#include <sys/wait.h>

#include "os/call.h"
#include "os/procfs.h"
#include "os/tasks.h"

enum { FIRST_PROCESS = 1 };

/* Returns its id; 0 if no child has ended; or -ECHILD if there is none at all. */
static pid_t first_zombie(void) {
    siginfo_t info = {0};
    long result = gort__os_call(SYS_waitid, P_ALL, 0, (long)&info, WEXITED | WNOHANG | WNOWAIT);
    return result < 0 ? (pid_t)result : info.si_pid;
}

/* With a handler, or by blocking it for sigwait or a signalfd. */
static bool program_listens(void) {
    struct sigaction action;
    uint64_t blocked = 0;
    gort__os_task_signal_mask(FIRST_PROCESS, &blocked);
    return sigaction(SIGCHLD, NULL, &action) != 0 || action.sa_handler != SIG_DFL ||
           blocked >> (SIGCHLD - 1) & 1;
}

/* The session that this process was born in has the id 0 here. */
static bool reap_if_orphan(pid_t pid) {
    long session = gort__os_call(SYS_getsid, pid, 0, 0, 0);
    return session > FIRST_PROCESS && session != pid &&
           gort__os_call(SYS_wait4, pid, 0, WNOHANG, 0) == pid;
}

static void visit(int pid, int directory, void *unused) {
    (void)directory, (void)unused;
    reap_if_orphan(pid);
}

__attribute__((noinline)) bool gort__os_orphans_reap(void) {
    pid_t pid = getpid() == FIRST_PROCESS ? first_zombie() : -ECHILD;
    if (pid > 0 && !program_listens()) {
        while (pid > 0 && reap_if_orphan(pid)) {
            pid = first_zombie();
        }
        if (pid > 0) { /* it is not ours to reap, and hides any others */
            gort__os_each_number("/proc", visit, NULL);
        }
    }
    return pid >= 0;
}
