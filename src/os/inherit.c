#include "os/inherit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "os/affinity.h"
#include "os/call.h"
#include "os/clock.h"
#include "os/tasks.h"
#include "os/wait.h"

static _Atomic bool refused;

/* ---- CPUs and priority. The calls are raw because musl has stubs for some of them. ---- */

static int policy_of(int thread_id) {
    return (int)GORT_OS_SYSCALL(SYS_sched_getscheduler, thread_id);
}

/* The kernel gives 20 less the niceness, which is never negative. */
static long priority_of(int thread_id) {
    return GORT_OS_SYSCALL(SYS_getpriority, PRIO_PROCESS, thread_id);
}

/* Only differences are acted on, since a sandbox may kill whoever sets any of these. A real-time
 * policy is not spread: a loop in a goroutine would then hold up the whole machine. */
void gort__os_heritage_read(struct os_heritage *heritage) {
    int process = getpid();
    cpu_set_t own;
    heritage->has_cpus = gort__os_affinity_get(process, &heritage->cpus) &&
                         gort__os_affinity_get(0, &own) && !CPU_EQUAL(&own, &heritage->cpus);
    int policy = heritage->policy = policy_of(process);
    heritage->has_policy = policy != policy_of(0) &&
                           (policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE);
    long priority = priority_of(process);
    heritage->niceness = (int)(20 - priority);
    heritage->has_niceness = priority > 0 && priority != priority_of(0);
}

void gort__os_heritage_take(const struct os_heritage *heritage) {
    if (heritage->has_cpus) {
        gort__os_affinity_take(&(struct os_affinity){0}, &heritage->cpus);
    }
    if (heritage->has_niceness &&
        GORT_OS_SYSCALL(SYS_setpriority, PRIO_PROCESS, 0, heritage->niceness) < 0) {
        atomic_store(&refused, true);
    }
    if (heritage->has_policy &&
        GORT_OS_SYSCALL(SYS_sched_setscheduler, 0, heritage->policy, &(int){0}) < 0) {
        atomic_store(&refused, true);
    }
}

bool gort__os_priority_was_refused(void) {
    return atomic_exchange(&refused, false);
}

/* ---- The signal mask ---- */

/* The first thread may be in the middle of starting the caller, which is usually done with every
 * signal blocked. It is past that once it sleeps, or has computed for this long. */
#define SETTLING_TIME (5 * MILLISECOND)
#define PATIENCE SECOND
/* For the name of what it sleeps in. All of it is spent on a kernel that never gives one. */
#define PATIENCE_FOR_A_NAME (250 * MILLISECOND)

/* These put another mask in place for as long as they wait, and /proc shows that one. */
static bool hides_mask(const struct os_task_call *call) {
    switch (call->number) {
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend:
        return true;
    case SYS_ppoll:
        return call->arguments[3] != 0;
    case SYS_epoll_pwait:
    case 441: /* epoll_pwait2 */
    case 426: /* io_uring_enter */
        return call->arguments[4] != 0;
    case SYS_pselect6:
    case SYS_io_pgetevents:
        return call->arguments[5] != 0;
    default:
        return false;
    }
}

/* Where the call cannot be seen: the kernel's functions for locks, sleeps, children, and reading
 * from a pipe, a terminal or a socket. */
static const char *const plain_waits[] = {
    "futex", "nanosleep", "do_wait", "pipe_", "wait_woken", "accept", "skb_wait", "unix_", NULL,
};

/* Returns false if the thread may block more than `blocked` says. */
static bool read_settled_mask(int process, uint64_t *blocked) {
    int64_t start = gort__os_now();
    int64_t first = gort__os_thread_cpu_time(process);
    for (;; gort__os_nap(100 * MICROSECOND)) {
        int64_t used = gort__os_thread_cpu_time(process);
        struct os_task_call call;
        int error = gort__os_task_call(process, &call);
        if (gort__os_task_signal_mask(process, blocked) < 0) {
            return false;
        }
        int asleep = error == 0 ? 1 : error == -EAGAIN ? 0 : gort__os_thread_is_asleep(process);
        int shows_mask =
            error == 0 ? !hides_mask(&call) : gort__os_thread_sleeps_in(process, plain_waits);
        int64_t waited = gort__os_now() - start;
        if (asleep != 0 && shows_mask < 0 && waited < PATIENCE_FOR_A_NAME) {
            continue;
        }
        if (asleep != 0 && gort__os_thread_cpu_time(process) == used) {
            return shows_mask > 0;
        }
        if (used - first > SETTLING_TIME || waited > PATIENCE) {
            return error == 0 || asleep == 0 || shows_mask > 0;
        }
    }
}

/* Where in doubt it keeps the caller's too. A signal that the program waits for, and that one of
 * our threads left open, would end the process. */
void gort__os_process_signal_mask(sigset_t *mask) {
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    int process = getpid();
    uint64_t blocked = 0;
    if (gort__os_thread_id() == process || gort__os_task_signal_mask(process, &blocked) < 0) {
        return;
    }
    bool any = blocked != 0;
    for (int signo = 1; signo < NSIG; signo++) {
        any |= sigismember(mask, signo) == 1;
    }
    if (any && read_settled_mask(process, &blocked)) {
        sigemptyset(mask);
    }
    for (int signo = 1; signo < NSIG; signo++) {
        if (blocked >> (signo - 1) & 1) {
            GORT_OS_CALL(sigaddset(mask, signo)); /* libc refuses those that it uses */
        }
    }
}
