/* process.c: starting, signalling and waiting for a child process.
 *
 * The child leads a session, which is how all that it started can be told from other
 * processes. In a mere group it would be stopped for ever by asking the terminal for a password.
 *
 * Invariant: it is reaped only as its record is freed. Until then its id can name no other process
 * or group, so any goroutine may signal it or wait for it without a lock. */
#include "toolkit/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "toolkit/cancelled.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* on every architecture */
#endif

#define DEFAULT_GRACE GORT_SECOND
/* Without a pidfd, the pause between looks doubles from one of these to the other. */
#define SHORTEST_PAUSE (250 * GORT_MICROSECOND)
#define LONGEST_PAUSE (32 * GORT_MILLISECOND)

enum { STREAM_COUNT = 3 };

struct gort_process {
    pid_t pid;
    gort_fd pidfd; /* or an error: Linux before 5.3 has none, and descriptors may run out */
    gort_duration grace;
};

/* ---- Taking turns to start ----
 * posix_spawn holds its thread until the exec, so a burst of starts would take a thread each. */

static struct {
    gort_mutex lock;
    gort_cond has_room;
    int count;
} starting;

static int begin_turn(gort_time deadline) {
    int error = 0;
    gort_mutex_lock(&starting.lock);
    while (!error && starting.count > gort_maxprocs()) {
        error = gort_cond_wait(&starting.has_room, &starting.lock, deadline);
    }
    starting.count += !error;
    gort_mutex_unlock(&starting.lock);
    return error;
}

static void end_turn(void) {
    gort_mutex_lock(&starting.lock);
    starting.count--;
    gort_mutex_unlock(&starting.lock);
    gort_cond_signal(&starting.has_room);
}

/* ---- Starting ---- */

/* A process that has closed a standard descriptor is given that number again. Left there, one end
 * could be overwritten as the child puts another in place, or receive the process's own output. */
static int move_off_standard(int os_fd) {
    if (os_fd >= STREAM_COUNT) {
        return os_fd;
    }
    int moved = fcntl(os_fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
    close(os_fd);
    return moved < 0 ? -EMFILE : moved;
}

/* Sets both ends, to a descriptor or an error, and returns 0 or an error. */
static int open_pipe(int stream, gort_fd *ours, int *theirs) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return -errno;
    }
    *theirs = move_off_standard(ends[stream != STDIN_FILENO]);
    int os_fd = move_off_standard(ends[stream == STDIN_FILENO]);
    if (os_fd >= 0) {
        fcntl(os_fd, F_SETFL, O_NONBLOCK);
    }
    *ours = os_fd < 0 ? os_fd : gort_fd_adopt(os_fd);
    return *ours < 0 ? (int)*ours : *theirs < 0 ? *theirs : 0;
}

/* The program gets a clean slate of signals: a server's ignored SIGPIPE would break pipelines. */
static int spawn(pid_t *pid, const gort_command *command, const int theirs[STREAM_COUNT]) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attr;
    posix_spawnattr_init(&attr);
    posix_spawnattr_setsigmask(&attr, &none);
    posix_spawnattr_setsigdefault(&attr, &all);
    int error = posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                    POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < STREAM_COUNT && !error; stream++) {
        if (theirs[stream] >= 0) {
            error = posix_spawn_file_actions_adddup2(&actions, theirs[stream], stream);
        }
    }
    if (!error && command->dir) {
        error = posix_spawn_file_actions_addchdir_np(&actions, command->dir);
    }
    if (!error) {
        error = posix_spawnp(pid, command->argv[0], &actions, &attr, (char *const *)command->argv,
                             command->env ? (char *const *)command->env : environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attr);
    return -error;
}

static int spawn_with_pipes(pid_t *pid, const gort_command *command,
                            gort_fd *const ours[STREAM_COUNT]) {
    int theirs[STREAM_COUNT] = {-1, -1, -1};
    int pipe_count = ours[STDERR_FILENO] == ours[STDOUT_FILENO] ? 2 : STREAM_COUNT;
    int error = 0;
    for (int stream = 0; stream < pipe_count && !error; stream++) {
        error = ours[stream] ? open_pipe(stream, ours[stream], &theirs[stream]) : 0;
    }
    theirs[STDERR_FILENO] = theirs[pipe_count - 1];
    if (!error) {
        error = spawn(pid, command, theirs);
    }
    for (int stream = 0; stream < pipe_count; stream++) {
        if (theirs[stream] >= 0) {
            close(theirs[stream]);
        }
        if (error && ours[stream]) {
            gort_close(*ours[stream]);
            *ours[stream] = -EBADF;
        }
    }
    return error;
}

static int check_start(const gort_command *command, gort_time deadline) {
    const uint64_t *reserved = command->reserved;
    if (!command->argv || !command->argv[0] || command->grace < 0 || command->input_size > 0 ||
        (reserved[0] | reserved[1] | reserved[2] | reserved[3])) {
        return -EINVAL;
    }
    return deadline.ns == GORT_NO_WAIT.ns      ? -EAGAIN
           : gort__call_is_cancelled(deadline) ? -ECANCELED
           : gort_now().ns >= deadline.ns      ? -ETIMEDOUT
                                               : 0;
}

int gort_process_start(gort_process **process, const gort_command *command, gort_fd *in,
                       gort_fd *out, gort_fd *err, gort_time deadline) {
    gort_fd *const ours[STREAM_COUNT] = {in, out, err};
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (ours[stream]) {
            *ours[stream] = -EBADF;
        }
    }
    *process = NULL;
    int error = in && (in == out || in == err) ? -EINVAL : check_start(command, deadline);
    if (error || (error = begin_turn(deadline))) {
        return error;
    }
    gort_process *p = malloc(sizeof *p);
    error = p ? spawn_with_pipes(&p->pid, command, ours) : -ENOMEM;
    end_turn();
    if (error) {
        free(p);
        return error;
    }
    int pidfd = (int)syscall(SYS_pidfd_open, p->pid, 0);
    p->pidfd = gort_fd_adopt(pidfd < 0 ? pidfd : move_off_standard(pidfd));
    p->grace = command->grace ? command->grace : DEFAULT_GRACE;
    *process = p;
    return 0;
}

pid_t gort_process_id(const gort_process *p) {
    return p->pid;
}

/* ---- Waiting ---- */

/* Returns 0 if it has ended, -EAGAIN if not, or -ECHILD if somebody else has reaped it. */
static int look(const gort_process *p, int *status) {
    enum { EXIT_CODE_SHIFT = 8, CORE_DUMPED = 0x80 };
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)p->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
        return -errno;
    }
    if (info.si_pid == 0) {
        return -EAGAIN;
    }
    if (status) {
        *status = info.si_code == CLD_EXITED
                      ? info.si_status << EXIT_CODE_SHIFT
                      : info.si_status | (info.si_code == CLD_DUMPED ? CORE_DUMPED : 0);
    }
    return 0;
}

int gort_process_wait(gort_process *p, int *status, gort_time deadline) {
    if (gort__call_is_cancelled(deadline)) {
        return -ECANCELED;
    }
    int result = look(p, status);
    if (result != -EAGAIN || deadline.ns == GORT_NO_WAIT.ns) {
        return result;
    }
    /* Even with a pidfd the loop is needed: a debugger is told of the end before the parent is. */
    result = gort_fd_wait(p->pidfd, GORT_READABLE, deadline);
    for (gort_duration pause = SHORTEST_PAUSE; result != -ECANCELED;
         pause = pause < LONGEST_PAUSE ? 2 * pause : pause) {
        gort_duration left = -gort_since(deadline);
        result = look(p, status);
        if (result != -EAGAIN || left <= 0) {
            return result == -EAGAIN ? -ETIMEDOUT : result;
        }
        result = gort_sleep(pause < left ? pause : left);
    }
    return result;
}

/* ---- Ending ---- */

int gort_process_signal(gort_process *p, int signo) {
    if (look(p, NULL) == -ECHILD) { /* its id may be another's by now */
        return -ECHILD;
    }
    /* Where vfork is emulated, the child may have yet to make its group. */
    return kill(-p->pid, signo) == 0 || (errno == ESRCH && kill(p->pid, signo) == 0) ? 0 : -errno;
}

/* Shells, build tools and timeout(1) put what they start in further groups. No system call signals
 * a session, so its members are looked for. A whole group is killed at once, in case it is forking.
 */
static void signal_session(gort_process *p, int signo) {
    DIR *all = gort_process_signal(p, signo) == -ECHILD ? NULL : opendir("/proc");
    if (!all) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t group = pid > 1 && getsid(pid) == p->pid ? getpgid(pid) : -1;
        if (group > 1 && group != p->pid) {
            kill(signo == SIGKILL ? -group : pid, signo);
        }
    }
    closedir(all);
}

gort_time gort__process_ask_to_end(gort_process *p) {
    signal_session(p, SIGTERM);
    gort_process_signal(p, SIGCONT); /* one that is stopped could not act on it */
    return gort_after(p->grace);
}

int gort__process_force_to_end(gort_process *p, int *status, gort_time end_of_grace) {
    gort_ctx *outer = gort_ctx_swap(NULL);
    gort_process_wait(p, NULL, end_of_grace);
    signal_session(p, SIGKILL);
    int result = gort_process_wait(p, status, GORT_FOREVER);
    gort_ctx_swap(outer);
    return result;
}

int gort_process_stop(gort_process *p, int *status) {
    return gort__process_force_to_end(p, status, gort__process_ask_to_end(p));
}

void gort_process_free(gort_process *p) {
    if (!p) {
        return;
    }
    int result = look(p, NULL);
    if (result == -EAGAIN) {
        result = gort_process_stop(p, NULL);
    }
    if (result == 0) {
        waitpid(p->pid, NULL, WNOHANG);
    }
    gort_close(p->pidfd);
    free(p);
}
