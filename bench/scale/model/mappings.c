/* mappings.c: the system calls that map, unmap and advise on memory. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "kernel.h"
#include "lines.h"

enum { POPULATE_WRITE = 23, NO_ADVICE = -1 };

static void advise(uintptr_t start, size_t size, long advice) {
    if (advice == MADV_DONTNEED) {
        forget_pages(start, size);
    } else if (advice == POPULATE_WRITE) {
        for (size_t at = 0; at < size; at += PAGE) {
            touch_page(start + at);
        }
    }
}

long change_memory(long number, const long *args, void **frame) {
    static picos mmap_lock;
    long result = call_host(number, args), advice = NO_ADVICE;
    if (number == SYS_process_madvise) {
        advice = args[3];
        const struct iovec *ranges = (void *)args[1];
        for (long i = 0; i < args[2]; i++) {
            advise((uintptr_t)ranges[i].iov_base, ranges[i].iov_len, advice);
            charge(RANGE_COST);
        }
    } else if (number == SYS_madvise) {
        advice = args[2];
        advise((uintptr_t)args[0], (size_t)args[1], advice);
    } else if (number == SYS_munmap) {
        forget_pages((uintptr_t)args[0], (size_t)args[1]);
    }
    if (number == SYS_munmap || number == SYS_mprotect || advice == MADV_DONTNEED) {
        interrupt_others();
    }
    if (advice == NO_ADVICE) {
        take_kernel_lock(LOCK_MMAP, &mmap_lock, 4, call_cost(number), frame);
    }
    return result;
}
