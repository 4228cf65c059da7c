/* pages.c: madvise for many ranges, and what /proc says about which pages are in memory. */
#include "os/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "os/call.h"
#include "os/memory.h"
#include "os/procfs.h"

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

bool gort__os_keep_in_core(void *start, size_t size) {
    return GORT_OS_SYSCALL(SYS_madvise, start, size, MADV_DODUMP) == 0;
}

/* The process's own is empty once its main thread has ended. */
int gort__os_page_map_open(void) {
    return gort__os_proc_open("/proc/thread-self/", 0, "pagemap");
}

void gort__os_page_map_close(int page_map) {
    GORT_OS_SYSCALL(SYS_close, page_map);
}

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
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

size_t gort__os_stack_resident_size(int page_map, const char *bottom, size_t size) {
    size_t page = gort__os_page_size();
    uint64_t entries[ENTRIES_AT_ONCE] = {0};
    size_t resident = 0;
    for (bool is_in_use = true; is_in_use && size > 0;) {
        size_t piece = size < ENTRIES_AT_ONCE * page ? size : ENTRIES_AT_ONCE * page;
        size -= piece;
        size_t count = read_entries(page_map, bottom + size, piece, entries);
        is_in_use = false;
        for (size_t i = 0; i < count; i++) {
            is_in_use |= (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED)) != 0;
            resident += entries[i] & PAGE_PRESENT ? page : 0;
        }
    }
    return resident;
}

struct weighing {
    bool (*is_wanted)(const void *start, size_t size);
    uintptr_t start, end; /* of the mapping that is being described */
    uint64_t resident;
};

/* A mapping's first line begins "START-END ", and a later one is "Rss: N kB". */
static void weigh_line(char *line, void *arg) {
    struct weighing *weighing = arg;
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16);
    if (*rest == '-') {
        weighing->start = start;
        weighing->end = strtoul(rest + 1, NULL, 16);
    } else if (strncmp(line, "Rss:", 4) == 0) {
        uint64_t kib = strtoul(line + 4, NULL, 10);
        if (kib > 0 &&
            weighing->is_wanted((void *)weighing->start, weighing->end - weighing->start)) {
            weighing->resident += kib << 10;
        }
    }
}

void gort__os_weigh_mappings(bool (*is_wanted)(const void *start, size_t size),
                             uint64_t *resident) {
    int errno_before = errno; /* strtoul may set it */
    struct weighing weighing = {.is_wanted = is_wanted};
    int fd = gort__os_proc_open("/proc/thread-self/", 0, "smaps");
    if (gort__os_each_line(fd, weigh_line, &weighing) == 0) {
        *resident = weighing.resident;
    }
    errno = errno_before;
}

size_t gort__os_mapping_limit(void) {
    char text[16];
    gort__os_proc_read("/proc/sys/vm/", 0, "max_map_count", text, sizeof text);
    size_t limit = gort__os_number_at(text);
    return limit > 0 ? limit : LINUX_DEFAULT_MAPPING_LIMIT;
}
