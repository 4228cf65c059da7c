#include "os/tasks.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>

#include "os/call.h"
#include "os/fd.h"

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

static uint64_t number_at(const char *text) {
    uint64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        value = value * 10 + (uint64_t)(*text - '0');
    }
    return value;
}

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
