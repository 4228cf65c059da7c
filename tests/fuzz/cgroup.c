/* cgroup.c: the input is the contents of the files below, separated by form feeds. They are served
 * from memory, so whatever path it spells, no real file is opened. */
#include "fuzz.h"
#include "os/call.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define ROOT "/root-of-the-test"

static struct file {
    const char *name;
    bool has_lines;
    const char *data;
    size_t size, offset;
} files[] = {
    {.name = "/proc/self/cgroup", .has_lines = true},
    {.name = "/proc/self/mountinfo", .has_lines = true},
    {.name = "/cpu.max"},
    {.name = "/cpu.cfs_quota_us"},
    {.name = "/cpu.cfs_period_us"},
};
enum { FILE_COUNT = sizeof files / sizeof *files, NONE = -1 };

static bool is_open[FILE_COUNT];
static size_t most_per_read;

static int open_in_memory(const char *path, int flags) {
    REQUIRE(flags == (O_RDONLY | O_CLOEXEC));
    REQUIRE(strncmp(path, ROOT "/", strlen(ROOT "/")) == 0);
    for (int fd = 0; fd < FILE_COUNT; fd++) {
        size_t length = strlen(files[fd].name), total = strlen(path);
        if (total > length && strcmp(path + total - length, files[fd].name) == 0) {
            REQUIRE(!is_open[fd]);
            is_open[fd] = files[fd].size > 0;
            files[fd].offset = 0;
            return is_open[fd] ? fd : NONE;
        }
    }
    property_failed("only the known files are opened", __FILE__, __LINE__);
}

static ssize_t read_in_memory(int fd, void *buffer, size_t size) {
    REQUIRE(fd >= 0 && fd < FILE_COUNT && is_open[fd] && size > 0);
    struct file *file = &files[fd];
    size = size < file->size - file->offset ? size : file->size - file->offset;
    size = file->has_lines && size > most_per_read ? most_per_read : size;
    memcpy(buffer, file->data + file->offset, size);
    file->offset += size;
    return (ssize_t)size;
}

static void close_in_memory(int fd) {
    REQUIRE(fd >= 0 && fd < FILE_COUNT && is_open[fd]);
    is_open[fd] = false;
}

static long call_in_memory(long number, long fd, long buffer, long size, long unused) {
    REQUIRE((number == SYS_read || number == SYS_close) && unused == 0);
    if (number == SYS_read) {
        return read_in_memory((int)fd, (void *)buffer, (size_t)size);
    }
    close_in_memory((int)fd);
    return 0;
}

#define open open_in_memory
#define read read_in_memory
#define close close_in_memory
#include "os/cpus.c" /* NOLINT(bugprone-suspicious-include): to give it the three above */
#define gort__os_call call_in_memory
#include "os/procfs.c" /* NOLINT(bugprone-suspicious-include): likewise */

/* The numbers above are not the kernel's, so there is nothing to move. */
int gort__os_fd_lift(long fd) {
    return (int)fd;
}

static int allowed_of(int cpus, size_t read_size) {
    most_per_read = read_size;
    int allowed = gort__os_cpus_within_quota(ROOT, cpus);
    for (int fd = 0; fd < FILE_COUNT; fd++) {
        REQUIRE(!is_open[fd]);
    }
    return allowed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *at = (const char *)data, *end = at + size;
    for (int fd = 0; fd < FILE_COUNT; fd++) {
        const char *separator = memchr(at, '\f', (size_t)(end - at));
        files[fd].data = at;
        files[fd].size = (size_t)((separator ? separator : end) - at);
        at = separator ? separator + 1 : end;
    }
    int quota = allowed_of(INT_MAX, SIZE_MAX);
    REQUIRE(quota >= 2);
    REQUIRE(quota == INT_MAX || files[2].size > 0 || (files[3].size > 0 && files[4].size > 0));
    /* The quota depends neither on the machine nor on where reads happen to end. */
    REQUIRE(allowed_of(64, 1 + size % 61) == (quota < 64 ? quota : 64));
    REQUIRE(allowed_of(1, SIZE_MAX) == 1);
    return 0;
}
