#include "os/pages.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "os/call.h"
#include "os/fd.h"
#include "os/memory.h"

/* These are newer than most libcs' headers, and the same on both architectures. */
enum {
    LINUX_PROCESS_MADVISE = 440,
    LINUX_PIDFD_SELF = -10000,
    LINUX_POPULATE_WRITE = 23,
    LINUX_GUARD_INSTALL = 102,
    LINUX_GUARD_REMOVE = 103,
    LINUX_FUTEX_WAIT_PRIVATE = 128,
    LINUX_DEFAULT_MAPPING_LIMIT = 65530,
};

static bool may_batch = true; /* written before the runtime has threads */

void gort__os_advise_singly(void) {
    may_batch = false;
}

size_t gort__os_advise(enum page_advice advice, const struct iovec *ranges, size_t count) {
    static const int codes[] = {
        [PAGES_DISCARD] = MADV_DONTNEED,
        [PAGES_POPULATE] = LINUX_POPULATE_WRITE,
        [PAGES_GUARD] = LINUX_GUARD_INSTALL,
        [PAGES_UNGUARD] = LINUX_GUARD_REMOVE,
    };
    size_t done = 0;
    if (count > 1 && may_batch) {
        long bytes = GORT_OS_SYSCALL(LINUX_PROCESS_MADVISE, LINUX_PIDFD_SELF, ranges, count,
                                     codes[advice], 0);
        for (; done < count && bytes >= (long)ranges[done].iov_len; done++) {
            bytes -= (long)ranges[done].iov_len;
        }
    }
    /* What is left: everything before Linux 6.15, and otherwise anything past 2 GiB. */
    while (done < count && GORT_OS_SYSCALL(SYS_madvise, ranges[done].iov_base, ranges[done].iov_len,
                                           codes[advice]) == 0) {
        done++;
    }
    return done;
}

bool gort__os_would_fault(const void *address) {
    struct timespec no_time = {0};
    return GORT_OS_SYSCALL(SYS_futex, address, LINUX_FUTEX_WAIT_PRIVATE, 1, &no_time) == -EFAULT;
}

bool gort__os_renew(void *start, size_t size) {
    /* MAP_STACK turns huge pages off, as they are on either side, so that the mappings merge. */
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    return GORT_OS_CALL(mmap(start, size, PROT_READ | PROT_WRITE, flags, -1, 0)) == (long)start;
}

bool gort__os_omit_from_core(void *start, size_t size) {
    return GORT_OS_SYSCALL(SYS_madvise, start, size, MADV_DONTDUMP) == 0;
}

/* The process's own is empty once its main thread has ended. */
int gort__os_page_map_open(void) {
    return (int)gort__os_fd_lift(
        GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC));
}

void gort__os_page_map_close(int page_map) {
    GORT_OS_SYSCALL(SYS_close, page_map);
}

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_FENCED (UINT64_C(1) << 57)
enum { ENTRIES_AT_ONCE = 256 };

/* Reads the entries of the first few of these pages, and returns how many. */
static size_t read_entries(int page_map, const char *start, size_t size, uint64_t *entries) {
    size_t page = gort__os_page_size();
    size_t count = size / page < ENTRIES_AT_ONCE ? size / page : ENTRIES_AT_ONCE;
    size_t offset = (uintptr_t)start / page * sizeof *entries;
    long bytes =
        count ? GORT_OS_SYSCALL(SYS_pread64, page_map, entries, count * sizeof *entries, offset)
              : 0;
    return bytes > 0 ? (size_t)bytes / sizeof *entries : 0;
}

size_t gort__os_untouched_size(int page_map, const char *start, size_t size) {
    size_t page = gort__os_page_size();
    uint64_t entries[ENTRIES_AT_ONCE] = {0};
    size_t done = 0;
    for (size_t count; (count = read_entries(page_map, start + done, size - done, entries));) {
        for (size_t i = 0; i < count; i++, done += page) {
            if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED)) {
                return done;
            }
        }
    }
    return done;
}

size_t gort__os_resident_size(int page_map, const char *start, size_t size) {
    size_t page = gort__os_page_size();
    uint64_t entries[ENTRIES_AT_ONCE] = {0};
    size_t done = 0;
    size_t resident = 0;
    for (size_t count; (count = read_entries(page_map, start + done, size - done, entries));) {
        for (size_t i = 0; i < count; i++, done += page) {
            resident += (entries[i] & (PAGE_PRESENT | PAGE_FENCED)) == PAGE_PRESENT ? page : 0;
        }
    }
    return resident;
}

size_t gort__os_mapping_limit(void) {
    char text[16] = {0};
    long fd = gort__os_fd_lift(
        GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, "/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC));
    if (fd >= 0) {
        GORT_OS_SYSCALL(SYS_read, fd, text, sizeof text - 1);
        GORT_OS_SYSCALL(SYS_close, fd);
    }
    size_t limit = strtoul(text, NULL, 10);
    return limit > 0 ? limit : LINUX_DEFAULT_MAPPING_LIMIT;
}
