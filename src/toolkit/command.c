#include "toolkit/command.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/fd.h"

/* How long a file may stay open for writing before the start fails, and the first pause. */
#define BUSY_PATIENCE GORT_SECOND
#define BUSY_PAUSE (100 * GORT_MICROSECOND)

/* ---- Where the program may be ---- */

/* Returns a list for os_program.paths, from malloc. An empty folder is the working directory. */
static char *list_paths(const char *name) {
    const char *folders = strchr(name, '/') || !*name ? "" : getenv("PATH");
    folders = folders ? folders : "/bin:/usr/bin";
    size_t count = 1;
    for (const char *c = folders; *c; c++) {
        count += *c == ':';
    }
    char *list = calloc(strlen(folders) + count * (strlen(name) + 2) + 1, 1);
    for (char *next = list; list && count > 0; count--) {
        size_t length = strcspn(folders, ":");
        next = mempcpy(next, folders, length);
        next = stpcpy(stpcpy(next, length > 0 ? "/" : ""), name) + 1;
        folders += length + 1;
    }
    return list;
}

/* ---- Its environment ---- */

struct environment {
    char pwd[sizeof "PWD=" + PATH_MAX];
    const char *entries[];
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A program that uses gort would write to this process's files. */
static bool names_our_files(const char *entry) {
    return starts_with(entry, "GORT_TRACE=") || starts_with(entry, "GORT_PROFILE=") ||
           starts_with(entry, "GORT_FLIGHT=");
}

/* Returns this process's, as it should be for a child that runs in `dir`; from malloc. */
static struct environment *inherit_environment(const char *dir) {
    size_t count = 0, kept = 0;
    char **all = environ;
    while (all && all[count]) {
        count++;
    }
    struct environment *env = malloc(sizeof *env + (count + 2) * sizeof *env->entries);
    if (!env) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (!names_our_files(all[i]) && !(dir && starts_with(all[i], "PWD="))) {
            env->entries[kept++] = all[i];
        }
    }
    if (dir && realpath(dir, stpcpy(env->pwd, "PWD="))) {
        env->entries[kept++] = env->pwd;
    }
    env->entries[kept] = NULL;
    return env;
}

/* ---- Taking turns to start ----
 * A start holds its thread until the exec, so a burst of them would take a thread each. */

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

/* Sets both ends, to a descriptor or an error, and returns 0 or an error. Neither is left at 0 to
 * 2, where it could be overwritten as the child puts another in place. */
static int open_pipe(int stream, gort_fd *ours, int *theirs) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return -errno;
    }
    *theirs = gort__os_fd_lift(ends[stream != STDIN_FILENO]);
    int os_fd = gort__os_fd_lift(ends[stream == STDIN_FILENO]);
    if (os_fd >= 0) {
        fcntl(os_fd, F_SETFL, O_NONBLOCK);
    }
    *ours = os_fd < 0 ? os_fd : gort_fd_adopt(os_fd);
    return *ours < 0 ? (int)*ours : *theirs < 0 ? *theirs : 0;
}

static int start_with_pipes(struct os_child *child, struct os_program program,
                            gort_fd *const ours[OS_STREAM_COUNT]) {
    int *theirs = program.streams;
    int pipe_count = ours[STDERR_FILENO] == ours[STDOUT_FILENO] ? 2 : OS_STREAM_COUNT;
    int error = 0;
    for (int stream = 0; stream < pipe_count && !error; stream++) {
        error = ours[stream] ? open_pipe(stream, ours[stream], &theirs[stream]) : 0;
    }
    theirs[STDERR_FILENO] = theirs[pipe_count - 1];
    if (!error) {
        error = gort__os_child_start(child, &program);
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

/* Linux runs no file that is open for writing. One that has just been written and closed still is,
 * if any thread was starting a program at the time: that child has a copy until its exec. */
static int start_once_closed(struct os_child *child, const struct os_program *program,
                             gort_fd *const ours[OS_STREAM_COUNT], gort_time deadline) {
    for (gort_duration pause = BUSY_PAUSE, waited = 0;; waited += pause, pause *= 2) {
        int error = begin_turn(deadline);
        if (!error) {
            error = start_with_pipes(child, *program, ours);
            end_turn();
        }
        if (error != -ETXTBSY || waited >= BUSY_PATIENCE || gort_since(deadline) > -pause) {
            return error;
        }
        if ((error = gort_sleep(pause))) {
            return error;
        }
    }
}

int gort__command_start(struct os_child *child, const gort_command *command,
                        gort_fd *const ours[OS_STREAM_COUNT], gort_time deadline) {
    char *paths = list_paths(command->argv[0]);
    struct environment *inherited = command->env ? NULL : inherit_environment(command->dir);
    struct os_program program = {paths,
                                 command->argv,
                                 inherited ? inherited->entries : command->env,
                                 command->dir,
                                 {-1, -1, -1}};
    int error = paths && program.env ? start_once_closed(child, &program, ours, deadline) : -ENOMEM;
    free(inherited);
    free(paths);
    return error;
}
