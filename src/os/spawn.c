#include "os/spawn.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/wait.h>

#include "os/call.h"
#include "os/fd.h"

enum { LINUX_CLONE_PIDFD = 0x1000, LAST_SIGNAL = 64, CANNOT_START = 127, CHILD_STACK_SIZE = 4096 };

/* Until its exec the child runs in this process's memory, with the calling thread's thread-locals.
 * Sanitizers must not see that, so it makes only raw system calls. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define UNOBSERVED \
    __attribute__((no_sanitize("address", "undefined"), disable_sanitizer_instrumentation))
#else
#define UNOBSERVED __attribute__((no_sanitize("address", "undefined", "thread")))
#endif

#ifdef __GLIBC__ /* ThreadSanitizer takes any call of `clone` for a fork. */
int __clone(int (*fn)(void *), void *stack, int flags, void *arg, ...);
#define clone __clone
#endif

struct start {
    const struct os_program *program;
    int error; /* the child's answer */
};

UNOBSERVED static int prepare(const struct os_program *program) {
    /* As the kernel's struct sigaction, this is SIG_DFL. As its sigset_t, it is empty. */
    static const uint64_t zeros[4];
    for (long signo = 1; signo <= LAST_SIGNAL; signo++) {
        syscall(SYS_rt_sigaction, signo, zeros, NULL, sizeof *zeros);
    }
    for (long stream = 0; stream < OS_STREAM_COUNT; stream++) {
        if (program->streams[stream] >= 0 &&
            syscall(SYS_dup3, program->streams[stream], stream, 0) < 0) {
            return errno;
        }
    }
    if (syscall(SYS_setsid) < 0 || (program->dir && syscall(SYS_chdir, program->dir) < 0)) {
        return errno;
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros, NULL, sizeof *zeros);
    return 0;
}

/* As in a shell, a file that may not be run does not hide a later one that may. */
UNOBSERVED static int execute(const struct os_program *program) {
    int error = ENOENT;
    for (const volatile char *path = program->paths; *path;) {
        syscall(SYS_execve, path, program->argv, program->env);
        if (errno != EACCES && errno != ENOENT && errno != ENOTDIR && errno != ESTALE) {
            return errno;
        }
        error = error == EACCES ? error : errno;
        while (*path++) { /* volatile, or this would be compiled to strlen */
        }
    }
    return error;
}

UNOBSERVED static int be_child(void *arg) {
    struct start *start = arg;
    int error = prepare(start->program);
    start->error = error ? error : execute(start->program);
    return CANNOT_START;
}

__attribute__((noinline)) pid_t gort__os_spawn(const struct os_program *program, int *pidfd) {
    enum { FLAGS = CLONE_VM | CLONE_VFORK | SIGCHLD };
    _Alignas(16) char stack[CHILD_STACK_SIZE];
    struct start start = {program, 0};
    int errno_before = errno;
    *pidfd = -1;
    pid_t pid = clone(be_child, stack + sizeof stack, FLAGS | LINUX_CLONE_PIDFD, &start, pidfd);
    if (pid < 0) {
        *pidfd = -1;
        pid = clone(be_child, stack + sizeof stack, FLAGS, &start);
    }
    int error = pid < 0 ? errno : start.error;
    errno = errno_before;
    if (pid > 0 && error) {
        gort__os_call(SYS_wait4, pid, 0, 0, 0);
        gort__os_call(SYS_close, *pidfd, 0, 0, 0);
        *pidfd = -1;
    }
    *pidfd = gort__os_fd_lift(*pidfd);
    return error ? -error : pid;
}
