/* process.c: signalling, waiting for and ending a child process.
 *
 * Invariant: gort reaps it only as its record is freed. Until then its id can name no other process
 * or group, so any goroutine may signal it or wait for it without a lock. */
#include "toolkit/process.h"

#include <signal.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "os/orphans.h"
#include "os/session.h"
#include "os/stand_in.h"
#include "toolkit/cancelled.h"
#include "toolkit/command.h"

#define DEFAULT_GRACE GORT_SECOND
/* How long to wait for the rest of a session to act on SIGKILL. */
#define KILL_PATIENCE GORT_SECOND
/* Where no pidfd tells of an end, the pause between looks doubles from one of these to the other.
 */
#define SHORTEST_PAUSE (250 * GORT_MICROSECOND)
#define LONGEST_PAUSE (32 * GORT_MILLISECOND)

struct gort_process {
    struct os_child child;
    gort_fd pidfd; /* the child's, or an error */
};

static struct {
    gort_mutex lock;
    struct os_census census;
    int process_count; /* the census goes with the last */
} sessions;

static void count_processes(int change) {
    gort_mutex_lock(&sessions.lock);
    sessions.process_count += change;
    if (sessions.process_count == 0) {
        gort__os_census_free(&sessions.census);
    }
    gort_mutex_unlock(&sessions.lock);
}

/* ---- Starting ---- */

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

SIM_REPLACES int gort_process_start(gort_process **process, const gort_command *command,
                                    gort_fd *in, gort_fd *out, gort_fd *err, gort_time deadline) {
    gort_fd *const ours[OS_STREAM_COUNT] = {in, out, err};
    for (int stream = 0; stream < OS_STREAM_COUNT; stream++) {
        if (ours[stream]) {
            *ours[stream] = -EBADF;
        }
    }
    *process = NULL;
    int error = in && (in == out || in == err) ? -EINVAL : check_start(command, deadline);
    gort_process *p = error ? NULL : calloc(1, sizeof *p);
    if (!p) {
        return error ? error : -ENOMEM;
    }
    p->child.grace = command->grace ? command->grace : DEFAULT_GRACE;
    count_processes(1);
    gort__os_stand_ins_hold();
    error = gort__command_start(&p->child, command, ours, deadline);
    if (error) {
        gort__os_stand_ins_release();
        count_processes(-1);
        free(p);
        return error;
    }
    p->pidfd = gort_fd_adopt(p->child.pidfd);
    if (p->pidfd < 0) {
        p->child.pidfd = -1;
    }
    *process = p;
    return 0;
}

pid_t gort_process_id(const gort_process *p) {
    return p->child.pid;
}

gort_duration gort__process_grace(const gort_process *p) {
    return p->child.grace;
}

void gort__process_bind(gort_process *p) {
    gort__os_child_tie(&p->child, true);
}

/* ---- Waiting ---- */

/* Sleeps for `*pause` and doubles it. Returns 0, -ECANCELED, or -ETIMEDOUT if no time was left. */
static int pause_before_look(gort_duration *pause, gort_time deadline) {
    gort_duration left = -gort_since(deadline), length = *pause < left ? *pause : left;
    *pause *= *pause < LONGEST_PAUSE ? 2 : 1;
    return left > 0 ? gort_sleep(length) : -ETIMEDOUT;
}

static int look(const gort_process *p, int *status) {
    int found = 0;
    int result = gort__os_child_look(&p->child, &found);
    if (result == 0 && status) {
        *status = found;
    }
    return result;
}

/* Even with a pidfd the loop is needed: a debugger is told of the end before the parent is. */
static int await_end(const gort_process *p, int *status, gort_time deadline) {
    int error = gort_fd_wait(p->pidfd, GORT_READABLE, deadline) == -ECANCELED ? -ECANCELED : 0;
    for (gort_duration pause = SHORTEST_PAUSE; !error;
         error = pause_before_look(&pause, deadline)) {
        int result = look(p, status);
        if (result != -EAGAIN) {
            return result;
        }
    }
    return error;
}

int gort_process_wait(gort_process *p, int *status, gort_time deadline) {
    if (gort__call_is_cancelled(deadline)) {
        return -ECANCELED;
    }
    int result = look(p, status);
    if (result == -EAGAIN && deadline.ns != GORT_NO_WAIT.ns) {
        gort__os_child_tie(&p->child, false);
        result = await_end(p, status, deadline);
        gort__os_child_untie(&p->child);
    }
    return result;
}

/* ---- Ending ---- */

int gort_process_signal(gort_process *p, int signo) {
    if (!gort__os_child_has_id(&p->child)) {
        return -ECHILD;
    }
    /* Where vfork is emulated, the child may have yet to make its group. */
    pid_t pid = p->child.pid;
    return kill(-pid, signo) == 0 || (errno == ESRCH && kill(pid, signo) == 0) ? 0 : -errno;
}

static int signal_session(const gort_process *p, int signo) {
    gort_mutex_lock(&sessions.lock);
    int running = gort__os_session_signal(&sessions.census, p->child.pid, signo);
    gort_mutex_unlock(&sessions.lock);
    return running;
}

/* Whether it is running as a user whose processes this one may not signal. */
static bool is_out_of_reach(const gort_process *p) {
    return look(p, NULL) == -EAGAIN && kill(p->child.pid, 0) != 0 && errno == EPERM;
}

/* While it cannot be found out whether the session is empty, the grace goes on. */
static void end_session(const gort_process *p) {
    gort_time end_of_grace = gort_after(p->child.grace);
    signal_session(p, SIGTERM);
    if (!is_out_of_reach(p)) {
        await_end(p, NULL, end_of_grace);
    }
    gort_duration pause = SHORTEST_PAUSE;
    while (signal_session(p, 0) != 0 && pause_before_look(&pause, end_of_grace) == 0) {
    }
    gort_time give_up_at = gort_after(KILL_PATIENCE);
    pause = SHORTEST_PAUSE;
    while (signal_session(p, SIGKILL) > 0 && pause_before_look(&pause, give_up_at) == 0) {
    }
}

int gort_process_stop(gort_process *p, int *status) {
    gort_ctx *outer = gort_ctx_swap(NULL);
    if (gort__os_child_has_id(&p->child)) {
        end_session(p);
    }
    int result = is_out_of_reach(p) ? -EPERM : await_end(p, status, GORT_FOREVER);
    gort_ctx_swap(outer);
    return result;
}

static void discard(gort_process *p) {
    gort__os_child_forget(&p->child);
    gort__os_stand_ins_release();
    gort__os_orphans_reap();
    gort_close(p->pidfd);
    free(p);
    count_processes(-1);
}

static void discard_when_ended(void *p) {
    await_end(p, NULL, GORT_FOREVER);
    discard(p);
}

void gort_process_free(gort_process *p) {
    if (!p) {
        return;
    }
    bool runs_on = look(p, NULL) == -EAGAIN && gort_process_stop(p, NULL) == -EPERM;
    if (!runs_on || gort_go_with(&(gort_attr){.name = "reaper"}, discard_when_ended, p) != 0) {
        discard(p);
    }
}
