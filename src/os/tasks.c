#include "os/tasks.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>

#include "os/call.h"
#include "os/clock.h"
#include "os/fd.h"

int gort__os_thread_id(void) {
    return (int)GORT_OS_SYSCALL(SYS_gettid);
}

/* The kernel's encoding of "the scheduler's clock of this one thread". */
clockid_t gort__os_thread_clock(int thread_id) {
    return (clockid_t)(~(unsigned)thread_id << 3 | 6);
}

int64_t gort__os_thread_cpu_time(int thread_id) {
    struct timespec used;
    long result = GORT_OS_CALL(clock_gettime(gort__os_thread_clock(thread_id), &used));
    return result < 0 ? result : gort__os_nanoseconds(used);
}

/* ---- One thread ---- */

static long open_file(int thread_id, const char *name) {
    static const char prefix[] = "/proc/self/task/";
    char buffer[48] = "/proc/self/task/2147483647/";
    char *path = strrchr(buffer, '/');
    memcpy(path + 1, name, strlen(name) + 1);
    for (int rest = thread_id; rest > 0; rest /= 10) {
        *--path = (char)('0' + rest % 10);
    }
    path -= sizeof prefix - 1;
    memcpy(path, prefix, sizeof prefix - 1); /* NOLINT(bugprone-not-null-terminated-result) */
    return gort__os_fd_lift(GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
}

static long read_file(int thread_id, const char *name, char *text, size_t size) {
    long fd = open_file(thread_id, name);
    if (fd < 0) {
        return fd;
    }
    long result = GORT_OS_SYSCALL(SYS_read, fd, text, size);
    GORT_OS_SYSCALL(SYS_close, fd);
    return result;
}

int gort__os_thread_is_asleep(int thread_id) {
    char line[48] = ""; /* "ID (NAME) STATE ...", where NAME is up to 15 bytes of anything */
    long result = read_file(thread_id, "stat", line, sizeof line - 3);
    const char *name_end = strrchr(line, ')');
    return name_end ? name_end[2] == 'S' || name_end[2] == 'D' : result < 0 ? (int)result : -EIO;
}

bool gort__os_thread_sleeps_in(int thread_id, const char *const *words) {
    char name[64] = "";
    read_file(thread_id, "wchan", name, sizeof name - 1);
    while (*words && !strstr(name, *words)) {
        words++;
    }
    return *words != NULL;
}

static uint64_t hexadecimal_at(const char *text) {
    uint64_t value = 0;
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++) {
        value = value * 16 + (uint64_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
    }
    return value;
}

static uint64_t number_at(const char *text) {
    uint64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        value = value * 10 + (uint64_t)(*text - '0');
    }
    return value;
}

/* The file is "running", "-1 SP PC", or "NUMBER", six arguments and "SP PC". */
int gort__os_task_call(int thread_id, struct os_task_call *call) {
    char line[256] = "";
    long result = read_file(thread_id, "syscall", line, sizeof line - 1);
    if (result < 0 || line[0] == 'r') {
        return result < 0 ? (int)result : -EAGAIN;
    }
    uintptr_t words[8] = {0};
    size_t count = line[0] == '-' ? 6 : 0;
    for (const char *next = line; count < 8 && (next = strchr(next, 'x'));) {
        words[count++] = hexadecimal_at(++next);
    }
    *call = (struct os_task_call){
        .number = line[0] == '-' ? -1 : (long)number_at(line), .sp = words[6], .pc = words[7]};
    memcpy(call->arguments, words, sizeof call->arguments);
    return count == 8 ? 0 : -EIO;
}

/* A list of groups may put the line at any depth, so the pieces that are read overlap. */
int gort__os_task_signal_mask(int thread_id, uint64_t *blocked) {
    static const char label[] = "\nSigBlk:\t";
    enum { LINE_SIZE = sizeof label + 16 };
    long fd = open_file(thread_id, "status");
    if (fd < 0) {
        return (int)fd;
    }
    char text[2048];
    int result = -EIO;
    for (long size, kept = 0;
         (size = GORT_OS_SYSCALL(SYS_read, fd, text + kept, sizeof text - 1 - (size_t)kept)) > 0;) {
        size += kept;
        text[size] = '\0';
        const char *line = strstr(text, label);
        if (line && strchr(line + 1, '\n')) {
            *blocked = hexadecimal_at(line + sizeof label - 1);
            result = 0;
            break;
        }
        kept = size < LINE_SIZE ? size : LINE_SIZE;
        memmove(text, text + size - kept, (size_t)kept);
    }
    GORT_OS_SYSCALL(SYS_close, fd);
    return result;
}

/* ---- All of them ---- */

/* The fields of a `stat` file, numbered as in proc(5). */
enum { FIELD_STATE = 3, FIELD_THREAD_COUNT = 20, FIELD_BLOCKED = 32 };

struct stat_line {
    char text[1024];
    const char *state; /* the fields from there on */
};

struct directory_entry { /* the kernel's linux_dirent64 */
    uint64_t inode, offset;
    uint16_t size;
    uint8_t type;
    char name[];
};

static uint64_t field(const struct stat_line *line, int number) {
    const char *next = line->state;
    for (int at = FIELD_STATE; at < number && *next; next++) {
        at += *next == ' ';
    }
    return number_at(next);
}

static int read_stat(long directory, const char *path, struct stat_line *line) {
    long fd = gort__os_fd_lift(GORT_OS_SYSCALL(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC));
    if (fd < 0) {
        return (int)fd;
    }
    *line = (struct stat_line){0};
    GORT_OS_SYSCALL(SYS_read, fd, line->text, sizeof line->text - 3);
    GORT_OS_SYSCALL(SYS_close, fd);
    const char *name_end = strrchr(line->text, ')'); /* the name may hold anything */
    line->state = name_end ? name_end + 2 : NULL;
    return name_end ? 0 : -EIO;
}

int gort__os_task_count(void) {
    struct stat_line line;
    int error = read_stat(AT_FDCWD, "/proc/self/stat", &line);
    return error ? error : (int)field(&line, FIELD_THREAD_COUNT) - (*line.state == 'Z');
}

static int visit_entry(long directory, const char *name,
                       void (*visit)(const struct os_task *task, void *arg), void *arg) {
    char path[32];
    size_t length = strnlen(name, sizeof path - sizeof "/stat");
    memcpy(path, name, length);
    memcpy(path + length, "/stat", sizeof "/stat");
    struct stat_line line;
    int error = read_stat(directory, path, &line);
    if (error == 0 && *line.state != 'Z') {
        visit(&(struct os_task){(int)number_at(name), *line.state == 'S',
                                field(&line, FIELD_BLOCKED)},
              arg);
    }
    return error;
}

int gort__os_each_task(void (*visit)(const struct os_task *task, void *arg), void *arg) {
    long directory = gort__os_fd_lift(
        GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC));
    if (directory < 0) {
        return (int)directory;
    }
    _Alignas(struct directory_entry) char entries[2048];
    long size = 0;
    int error = 0;
    while (!error &&
           (size = GORT_OS_SYSCALL(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size && !error;) {
            const struct directory_entry *entry = (const struct directory_entry *)(entries + at);
            error = entry->name[0] == '.' ? 0 : visit_entry(directory, entry->name, visit, arg);
            at += entry->size;
        }
    }
    GORT_OS_SYSCALL(SYS_close, directory);
    return error ? error : (int)size;
}
