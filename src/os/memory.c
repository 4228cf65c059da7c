/* memory.c: mmap and its relatives, with care that mlockall fills nothing that is only reserved. */
#include "os/memory.h"

#include <sys/mman.h>

#include "os/call.h"

enum { LINUX_MLOCK_ONFAULT = 1, WORTH_A_PROBE = 256 << 10 };

size_t gort__os_page_size(void) {
    return (size_t)getpagesize();
}

static void *map_with(size_t size, int access) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    long start = GORT_OS_CALL(mmap(NULL, size, access, flags, -1, 0));
    return start < 0 ? NULL : (void *)start;
}

/* What madvise says of a page that has just been mapped. */
static long try_advice(int advice) {
    size_t page = gort__os_page_size();
    void *probe = map_with(page, PROT_NONE);
    if (!probe) {
        return -ENOMEM;
    }
    long result = GORT_OS_CALL(madvise(probe, page, advice));
    gort__os_unmap(probe, page);
    return result;
}

/* Whether mlockall(MCL_FUTURE) is in force. No call tells, but a locked page is not discarded. */
static bool new_mappings_are_locked(void) {
    return try_advice(MADV_DONTNEED) == -EINVAL;
}

/* The kernel would fill a locked mapping at once, unless it is inaccessible. This way each page is
 * locked as it is touched. */
static void *map_locked(size_t size) {
    void *start = map_with(size, PROT_NONE);
    if (start) {
        GORT_OS_SYSCALL(SYS_mlock2, start, size, LINUX_MLOCK_ONFAULT);
        if (!gort__os_unprotect(start, size)) {
            gort__os_unmap(start, size);
            return NULL;
        }
    }
    return start;
}

void *gort__os_map(size_t size) {
    return size > WORTH_A_PROBE && new_mappings_are_locked()
               ? map_locked(size)
               : map_with(size, PROT_READ | PROT_WRITE);
}

/* qemu-user has a record for each page that is mapped. Unlike a kernel, it takes any advice. */
static bool is_emulated(void) {
    return try_advice(-1) == 0;
}

bool gort__os_maps_for_free(size_t size) {
    void *start =
        is_emulated() || new_mappings_are_locked() ? NULL : map_with(size, PROT_READ | PROT_WRITE);
    /* Shrinking it spares a tool that shadows memory from clearing its record of all that. */
    size_t page = gort__os_page_size();
    bool is_shrunk = start && GORT_OS_CALL(mremap(start, size, page, 0)) >= 0;
    return start && gort__os_unmap(start, is_shrunk ? page : size);
}

bool gort__os_unmap(void *start, size_t size) {
    return GORT_OS_CALL(munmap(start, size)) == 0;
}

void gort__os_discard(void *start, size_t size) {
    GORT_OS_CALL(madvise(start, size, MADV_DONTNEED));
}

bool gort__os_protect(void *start, size_t size) {
    return GORT_OS_CALL(mprotect(start, size, PROT_NONE)) == 0;
}

bool gort__os_unprotect(void *start, size_t size) {
    return GORT_OS_CALL(mprotect(start, size, PROT_READ | PROT_WRITE)) == 0;
}

void gort__os_prefer_huge_pages(void *start, size_t size, bool huge) {
    GORT_OS_CALL(madvise(start, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
}
