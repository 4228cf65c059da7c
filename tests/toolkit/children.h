/* children.h: what the cases about child processes share. */
#ifndef TEST_CHILDREN_H
#define TEST_CHILDREN_H

#include "../io/net.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SH(...) ARGV("sh", "-c", __VA_ARGS__)

static inline void check_exit(int status, int code) {
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), code);
}

static inline void check_killed(int status, int signo) {
    CHECK(WIFSIGNALED(status));
    CHECK_EQ(WTERMSIG(status), signo);
}

static inline void check_no_children(void) {
    CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
    CHECK_EQ(errno, ECHILD);
}

/* Reads a line with a process's id. */
static inline pid_t read_id(gort_fd fd) {
    char line[16] = "";
    for (size_t size = 0; !strchr(line, '\n'); size++) {
        CHECK_LT(size, sizeof line - 1);
        read_exactly(fd, &line[size], 1);
    }
    return (pid_t)strtol(line, NULL, 10);
}

/* Whether a pidfd keeps the status of a process that has been reaped. */
static inline bool kernel_keeps_statuses(void) {
    enum { LINUX_PIDFD_OPEN = 434, PIDFD_INFO_EXIT = 8 };
    const unsigned long PIDFD_GET_INFO = 0xc040ff0b;
    pid_t pid = 0;
    CHECK_EQ(posix_spawnp(&pid, "true", NULL, NULL, (char *const *)ARGV("true"), environ), 0);
    int pidfd = (int)syscall(LINUX_PIDFD_OPEN, pid, 0);
    CHECK_EQ(waitpid(pid, NULL, 0), pid);
    uint64_t info[8] = {PIDFD_INFO_EXIT};
    bool keeps = syscall(SYS_ioctl, pidfd, PIDFD_GET_INFO, info) == 0;
    close(pidfd);
    return keeps;
}

/* Not every descriptor, since the runtime opens files of /proc for a moment whenever it likes. */
static inline int count_pipes_and_pidfds(void) {
    int count = 0;
    for (int os_fd = 0; os_fd < 256; os_fd++) {
        char path[32], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", os_fd);
        count += readlink(path, target, sizeof target - 1) > 0 &&
                 (strstr(target, "pipe:") || strstr(target, "pidfd"));
    }
    return count;
}

/* An orphan stays a zombie if the container's first process reaps none. */
static inline bool is_running(long pid) {
    char path[64], state = 'Z';
    CHECK_GT(pid, 1);
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    FILE *file = fopen(path, "re");
    if (file) {
        int matched = fscanf(file, "%*d (%*[^)]) %c", &state);
        fclose(file);
        return matched == 1 && state != 'Z';
    }
    return false;
}

#endif
