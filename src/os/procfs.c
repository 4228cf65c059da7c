#include "os/procfs.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>

#include "os/call.h"
#include "os/fd.h"

struct directory_entry { /* the kernel's linux_dirent64 */
    uint64_t inode, offset;
    uint16_t size;
    uint8_t type;
    char name[];
};

static int open_path(const char *path) {
    return gort__os_fd_lift(
        gort__os_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0));
}

/* The text ends with a zero byte, and is empty after an error. */
static long read_text(const char *path, char *text, size_t size) {
    int fd = open_path(path);
    long length = fd < 0 ? fd : gort__os_call(SYS_read, fd, (long)text, (long)size - 1, 0);
    if (fd >= 0) {
        gort__os_call(SYS_close, fd, 0, 0, 0);
    }
    text[length > 0 ? length : 0] = '\0';
    return length;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static int number_at(const char *text) {
    int value = 0;
    for (; is_digit(*text); text++) {
        value = value * 10 + (*text - '0');
    }
    return value;
}

int gort__os_each_number(const char *path, void (*visit)(int number, int directory, void *arg),
                         void *arg) {
    int directory = open_path(path);
    if (directory < 0) {
        return directory;
    }
    _Alignas(struct directory_entry) char entries[2048];
    long size;
    while ((size = gort__os_call(SYS_getdents64, directory, (long)entries, sizeof entries, 0)) >
           0) {
        for (long at = 0; at < size;) {
            const struct directory_entry *entry = (const struct directory_entry *)(entries + at);
            if (is_digit(entry->name[0])) {
                visit(number_at(entry->name), directory, arg);
            }
            at += entry->size;
        }
    }
    gort__os_call(SYS_close, directory, 0, 0, 0);
    return (int)size;
}

pid_t gort__os_last_process_id(void) {
    char text[16];
    long length = read_text("/proc/sys/kernel/ns_last_pid", text, sizeof text);
    return length < 0 ? (pid_t)length : is_digit(*text) ? number_at(text) : -EIO;
}

/* The line is "ID (NAME) STATE ...", where NAME may hold anything. A process whose first thread has
 * ended has the state Z too, but more threads than that one. */
bool gort__os_process_is_zombie(pid_t pid) {
    enum { FIELDS_FROM_STATE_TO_THREAD_COUNT = 17 };
    static const char prefix[] = "/proc/";
    char buffer[] = "/proc/2147483647/stat", line[512];
    char *path = strrchr(buffer, '/');
    for (; pid > 0; pid /= 10) {
        *--path = (char)('0' + pid % 10);
    }
    path -= sizeof prefix - 1;
    memcpy(path, prefix, sizeof prefix - 1); /* NOLINT(bugprone-not-null-terminated-result) */
    read_text(path, line, sizeof line);
    const char *field = strrchr(line, ')');
    field = field && strncmp(field, ") Z", 3) == 0 ? field + 1 : NULL;
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_THREAD_COUNT; i++) {
        field = strchr(field + 1, ' ');
    }
    return field && number_at(field + 1) <= 1;
}
