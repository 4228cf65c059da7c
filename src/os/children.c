/* children.c: a signal handler must find the list whole, and no child that is missing from it.
 *
 * So a thread that changes either has every signal blocked, counts itself among the changers and
 * then reads the phase. gort__os_children_end() sets the phase and then reads the count, all
 * sequentially consistent. Either the thread sees the phase and changes nothing, or it is waited
 * for. */
#include "os/children.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "os/call.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/session.h"
#include "os/wait.h"

/* For an exec that waits for a disk, and for another thread's fork of a large process. */
#define CHANGE_PATIENCE (2 * SECOND)
#define FORK_PATIENCE (10 * SECOND)
#define PAUSE (10 * MILLISECOND)

enum { LINUX_P_PIDFD = 3, LINUX_PIDFD_SEND_SIGNAL = 424, LINUX_PIDFD_SIGNAL_PROCESS_GROUP = 4 };

enum phase { LIVING, ENDING, ENDED };

static struct {
    _Atomic pid_t parent; /* a child of fork sees its parent's list, and must leave that alone */
    _Atomic int phase, changer_count;
    pthread_mutex_t lock; /* among changers */
    struct os_child *first;
    bool is_exiting;
} children = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The list ---- */

/* The call is raw so as to block libc's own signals too. Returns the mask that there was. */
static uint64_t set_signal_mask(uint64_t mask) {
    uint64_t before = 0;
    gort__os_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, (long)&before, sizeof mask);
    return before;
}

static uint64_t begin_change(void) {
    uint64_t mask = set_signal_mask(UINT64_MAX);
    atomic_fetch_add(&children.changer_count, 1);
    if (atomic_load(&children.phase) != LIVING) {
        atomic_fetch_sub(&children.changer_count, 1);
        set_signal_mask(mask);
        for (;;) {
            gort__os_nap(SECOND);
        }
    }
    return mask;
}

static void end_change(uint64_t mask) {
    atomic_fetch_sub(&children.changer_count, 1);
    set_signal_mask(mask);
}

static uint64_t lock_list(void) {
    uint64_t mask = begin_change();
    pthread_mutex_lock(&children.lock);
    return mask;
}

static void unlock_list(uint64_t mask) {
    pthread_mutex_unlock(&children.lock);
    end_change(mask);
}

int gort__os_child_start(struct os_child *child, const struct os_program *program) {
    atomic_store(&children.parent, getpid());
    uint64_t mask = begin_change();
    child->pid = gort__os_spawn(program, &child->pidfd);
    pthread_mutex_lock(&children.lock);
    if (child->pid > 0) {
        child->next = children.first;
        child->place = &children.first;
        if (child->next) {
            child->next->place = &child->next;
        }
        children.first = child;
    }
    unlock_list(mask);
    return child->pid > 0 ? 0 : child->pid;
}

/* Its id may be another child's, if somebody else has reaped it. A pidfd will do from Linux 5.4. */
static int poll_for_end(const struct os_child *child, siginfo_t *info, int flags) {
    flags |= WEXITED | WNOHANG;
    long result = gort__os_call(SYS_waitid, LINUX_P_PIDFD, child->pidfd, (long)info, flags);
    return (int)(result == 0 || result == -ECHILD
                     ? result
                     : gort__os_call(SYS_waitid, P_PID, child->pid, (long)info, flags));
}

void gort__os_child_forget(struct os_child *child) {
    uint64_t mask = lock_list();
    *child->place = child->next;
    if (child->next) {
        child->next->place = child->place;
    }
    gort__os_death_signal_disarm(&child->death);
    unlock_list(mask);
    poll_for_end(child, &(siginfo_t){0}, 0);
}

/* ---- Looking at one ---- */

/* From Linux 6.15 a pidfd has the status, once whoever is reaping the child has finished. */
static int ask_pidfd(int pidfd, int *status) {
    enum { PIDFD_INFO_EXIT = 8 };
    const unsigned PIDFD_GET_INFO = 0xc040ff0b;
    struct {
        uint64_t mask, cgroup;
        uint32_t ids[11];
        int32_t status;
    } info = {.mask = PIDFD_INFO_EXIT};
    long result = gort__os_call(SYS_ioctl, pidfd, PIDFD_GET_INFO, (long)&info, 0);
    if (result == -ESRCH) { /* the process may have gone in the middle of that call */
        result = gort__os_call(SYS_ioctl, pidfd, PIDFD_GET_INFO, (long)&info, 0);
    }
    *status = info.status;
    return result != 0 ? -ECHILD : info.mask & PIDFD_INFO_EXIT ? 0 : -EAGAIN;
}

int gort__os_child_look(const struct os_child *child, int *status) {
    enum { EXIT_CODE_SHIFT = 8, CORE_DUMPED = 0x80 };
    siginfo_t info = {0};
    int result = poll_for_end(child, &info, WNOWAIT);
    if (result == -ECHILD) {
        return ask_pidfd(child->pidfd, status);
    }
    *status = info.si_code == CLD_EXITED
                  ? info.si_status << EXIT_CODE_SHIFT
                  : info.si_status | (info.si_code == CLD_DUMPED ? CORE_DUMPED : 0);
    return result == 0 && info.si_pid == 0 ? -EAGAIN : result;
}

/* An id is not given out while a group has it. From Linux 6.9 a pidfd can be asked about that. */
bool gort__os_child_has_id(const struct os_child *child) {
    return poll_for_end(child, &(siginfo_t){0}, WNOWAIT) == 0 ||
           gort__os_call(LINUX_PIDFD_SEND_SIGNAL, child->pidfd, 0, 0,
                         LINUX_PIDFD_SIGNAL_PROCESS_GROUP) == 0;
}

/* ---- Tying one ---- */

void gort__os_child_tie(struct os_child *child, bool even_at_exit) {
    uint64_t mask = lock_list();
    child->ends_at_exit |= even_at_exit;
    if (child->tie_count++ == 0 && (even_at_exit || !children.is_exiting) &&
        gort__os_child_has_id(child)) {
        gort__os_death_signal_arm(&child->death, child->pid);
    }
    unlock_list(mask);
}

void gort__os_child_untie(struct os_child *child) {
    uint64_t mask = lock_list();
    if (--child->tie_count == 0) {
        gort__os_death_signal_disarm(&child->death);
    }
    unlock_list(mask);
}

/* ---- Ending them all ---- */

static void close_other(int fd, int directory, void *unused) {
    (void)unused;
    if (fd != directory) {
        gort__os_call(SYS_close, fd, 0, 0, 0);
    }
}

/* The process's ports, locks and pipes must be free when it has ended. */
static void close_everything(void) {
    for (struct os_child *child = children.first; child; child = child->next) {
        gort__os_death_signal_disarm(&child->death); /* or it would get SIGTERM twice */
    }
    for (int fd = 0; fd <= OS_STREAM_COUNT; fd++) { /* the last makes room for the directory */
        close_other(fd, -1, NULL);
    }
    gort__os_each_number("/proc/self/fd", close_other, NULL);
}

/* Returns whether any is left. `elapsed` is the time since SIGTERM. */
static bool signal_all(struct os_census *census, int signo, int64_t elapsed) {
    bool any = false;
    for (struct os_child *child = children.first; child; child = child->next) {
        if (child->is_to_end) {
            int running = gort__os_session_signal(census, child->pid, signo);
            bool is_over = running == 0 || elapsed >= child->grace ||
                           (running < 0 && gort__os_call(SYS_kill, -child->pid, 0, 0, 0) != 0);
            if (is_over) {
                gort__os_session_signal(census, child->pid, SIGKILL);
            }
            child->is_to_end = !is_over;
            any |= !is_over;
        }
    }
    return any;
}

/* This runs in a fork. So the process need not outlast the grace, and none of its threads can see a
 * child end and act on that. */
static void end_sessions(pid_t parent) {
    gort__os_call(SYS_setsid, 0, 0, 0, 0);
    close_everything();
    while (gort__os_call(SYS_getppid, 0, 0, 0, 0) == parent) {
        gort__os_nap(MILLISECOND);
    }
    struct os_census census = {0};
    bool any = signal_all(&census, SIGTERM, 0);
    for (int64_t start = gort__os_now(); any;
         any = signal_all(&census, 0, gort__os_now() - start)) {
        gort__os_nap(PAUSE);
    }
    gort__os_call(SYS_exit_group, 0, 0, 0, 0);
}

static void hand_over(pid_t parent) {
    bool any = false;
    for (struct os_child *child = children.first; child; child = child->next) {
        any |= child->is_to_end = gort__os_child_has_id(child);
    }
    /* Raw, since libc's fork takes locks and runs the program's handlers. */
    long forked = any ? gort__os_call(SYS_clone, SIGCHLD, 0, 0, 0) : 1;
    if (forked == 0) {
        end_sessions(parent);
    } else if (forked < 0) { /* what ignores SIGTERM is then left */
        struct os_census census = {0};
        signal_all(&census, SIGTERM, 0);
    }
}

void gort__os_children_end(void) {
    pid_t parent = atomic_load(&children.parent);
    if (parent != getpid() || parent == 1) { /* with the first process, the kernel kills them all */
        return;
    }
    uint64_t mask = set_signal_mask(UINT64_MAX);
    int64_t start = gort__os_now();
    if (atomic_compare_exchange_strong(&children.phase, &(int){LIVING}, ENDING)) {
        while (atomic_load(&children.changer_count) > 0 &&
               gort__os_now() < start + CHANGE_PATIENCE) {
            gort__os_nap(100 * MICROSECOND);
        }
        hand_over(parent);
        atomic_store(&children.phase, ENDED);
    }
    while (atomic_load(&children.phase) != ENDED && gort__os_now() < start + FORK_PATIENCE) {
        gort__os_nap(MILLISECOND);
    }
    set_signal_mask(mask);
}

__attribute__((destructor)) static void untie_at_exit(void) {
    if (atomic_load(&children.parent) == getpid()) {
        uint64_t mask = lock_list();
        children.is_exiting = true;
        for (struct os_child *child = children.first; child; child = child->next) {
            if (!child->ends_at_exit) {
                gort__os_death_signal_disarm(&child->death);
            }
        }
        unlock_list(mask);
    }
}
