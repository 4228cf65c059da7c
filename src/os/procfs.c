#include "os/procfs.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "os/call.h"
#include "os/fd.h"

struct directory_entry { /* the kernel's linux_dirent64 */
    uint64_t inode, offset;
    uint16_t size;
    uint8_t type;
    char name[];
};

int gort__os_proc_open(const char *folder, int id, const char *name) {
    char path[64], number[sizeof "2147483647/"] = "";
    char *digits = &number[sizeof number - 1];
    if (id > 0) {
        *--digits = '/';
    }
    for (; id > 0; id /= 10) {
        *--digits = (char)('0' + id % 10);
    }
    if (strlen(folder) + strlen(digits) + strlen(name) >= sizeof path) {
        return -ENAMETOOLONG;
    }
    stpcpy(stpcpy(stpcpy(path, folder), digits), name);
    return gort__os_fd_lift(
        gort__os_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0));
}

long gort__os_proc_read(const char *folder, int id, const char *name, char *text, size_t size) {
    int fd = gort__os_proc_open(folder, id, name);
    long length = fd < 0 ? fd : gort__os_call(SYS_read, fd, (long)text, (long)size - 1, 0);
    if (fd >= 0) {
        gort__os_call(SYS_close, fd, 0, 0, 0);
    }
    text[length > 0 ? length : 0] = '\0';
    return length;
}

int gort__os_each_line(int fd, void (*visit)(char *line, void *arg), void *arg) {
    if (fd < 0) {
        return fd;
    }
    char buffer[4096];
    long held = 0, count;
    bool overlong = false; /* the line in the buffer has lost its beginning */
    while ((count = gort__os_call(SYS_read, fd, (long)(buffer + held), (long)sizeof buffer - held,
                                  0)) > 0) {
        char *line = buffer;
        char *end = buffer + held + count;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));) {
            *newline = '\0';
            if (!overlong) {
                visit(line, arg);
            }
            overlong = false;
            line = newline + 1;
        }
        held = end - line;
        if (held == sizeof buffer) {
            overlong = true;
            held = 0;
        }
        memmove(buffer, line, (size_t)held);
    }
    gort__os_call(SYS_close, fd, 0, 0, 0);
    return (int)count;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

uint64_t gort__os_number_at(const char *text) {
    uint64_t value = 0;
    for (; is_digit(*text); text++) {
        value = value * 10 + (uint64_t)(*text - '0');
    }
    return value;
}

/* The fields are numbered as in proc(5). */
static uint64_t field(const char *state, int number) {
    enum { FIELD_STATE = 3 };
    for (int at = FIELD_STATE; at < number && *state; state++) {
        at += *state == ' ';
    }
    return gort__os_number_at(state);
}

/* The line is "ID (NAME) STATE ...", where NAME may hold anything. */
int gort__os_proc_stat(const char *folder, int id, struct os_stat *stat) {
    enum { FIELD_THREAD_COUNT = 20, FIELD_BLOCKED = 32 };
    char line[1024];
    long length = gort__os_proc_read(folder, id, "stat", line, sizeof line);
    const char *name_end = strrchr(line, ')');
    if (!name_end || !name_end[1]) {
        return length < 0 ? (int)length : -EIO;
    }
    const char *state = name_end + 2;
    *stat = (struct os_stat){*state, (int)field(state, FIELD_THREAD_COUNT),
                             field(state, FIELD_BLOCKED)};
    return 0;
}

int gort__os_each_number(const char *path, void (*visit)(int number, int directory, void *arg),
                         void *arg) {
    int directory = gort__os_proc_open(path, 0, "");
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
                visit((int)gort__os_number_at(entry->name), directory, arg);
            }
            at += entry->size;
        }
    }
    gort__os_call(SYS_close, directory, 0, 0, 0);
    return (int)size;
}
