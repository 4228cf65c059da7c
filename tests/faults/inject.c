/* inject.c: for each function that CMakeLists.txt lists, the linker sends calls to __wrap_NAME and
 * calls the original __real_NAME. */
#include "inject.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Newer than most libcs' headers. */
enum { PROCESS_MADVISE = 440, EPOLL_PWAIT2 = 441, GUARD_INSTALL = 102, GUARD_REMOVE = 103 };

static struct {
    int error;
    long first, last;
    atomic_int kinds, injected;
    atomic_long calls;
    atomic_bool paused;
} plan;

static atomic_long allocations;

void inject(int kinds, int error, long first, long last) {
    plan.error = error;
    plan.first = first;
    plan.last = last;
    plan.kinds = kinds;
}

void inject_end(void) {
    plan.kinds = 0;
}

void inject_pause(bool paused) {
    plan.paused = paused;
}

int injected_kinds(void) {
    return plan.injected;
}

bool is_outage(int kinds) {
    return (plan.injected & plan.kinds & kinds) && plan.last == LONG_MAX && !plan.paused;
}

long live_allocations(void) {
    return allocations;
}

/* Counts a call, and sets errno if it is to fail. */
static bool fails(int kinds) {
    kinds &= plan.kinds;
    if (!kinds || plan.paused) {
        return false;
    }
    long number = ++plan.calls;
    if (number < plan.first || number > plan.last) {
        return false;
    }
    plan.injected |= kinds;
    errno = plan.error;
    return true;
}

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    __attribute__((used)) type __wrap_##name(__VA_ARGS__)

static void *counted(void *block) {
    allocations += block != NULL;
    return block;
}

WRAP(void *, malloc, size_t size) {
    return fails(CALL_ALLOCATE) ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return fails(CALL_ALLOCATE) ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
    return fails(CALL_ALLOCATE) ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, void *old, size_t size) {
    void *block = fails(CALL_ALLOCATE) ? NULL : __real_realloc(old, size);
    return old ? block : counted(block);
}

WRAP(void, free, void *block) {
    allocations -= block != NULL;
    __real_free(block);
}

WRAP(void *, mmap, void *start, size_t size, int access, int flags, int fd, off_t offset) {
    int kind = flags & MAP_NORESERVE ? CALL_MAP : CALL_MAP_FOR_NAMES;
    return fails(kind) ? MAP_FAILED : __real_mmap(start, size, access, flags, fd, offset);
}

WRAP(int, mprotect, void *start, size_t size, int access) {
    return fails(CALL_MAP) ? -1 : __real_mprotect(start, size, access);
}

/* Removing a guard marker needs no memory, so a kernel that has installed one cannot fail to. */
static int kinds_of_advice(long advice) {
    return advice == GUARD_REMOVE ? 0
                                  : CALL_ADVISE | (advice == GUARD_INSTALL ? CALL_GUARD_MARKER : 0);
}

WRAP(int, madvise, void *start, size_t size, int advice) {
    return fails(kinds_of_advice(advice)) ? -1 : __real_madvise(start, size, advice);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *),
     void *arg) {
    return fails(CALL_THREAD) ? plan.error : __real_pthread_create(thread, attr, fn, arg);
}

WRAP(int, timerfd_create, int clock, int flags) {
    return fails(CALL_TIMER | CALL_DESCRIPTOR) ? -1 : __real_timerfd_create(clock, flags);
}

WRAP(int, epoll_create1, int flags) {
    return fails(CALL_EPOLL | CALL_DESCRIPTOR) ? -1 : __real_epoll_create1(flags);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int kinds_of_path(const char *path) {
    bool is_kernels = starts_with(path, "/proc/") || starts_with(path, "/sys/");
    return CALL_DESCRIPTOR | (is_kernels ? CALL_PROC : 0);
}

/* The runtime creates no file with this call, so there is no mode to pass on. libc's debug
 * information, where it is installed, would take longer to read than the rest of a run. */
WRAP(int, open, const char *path, int flags, ...) {
    if (starts_with(path, "/usr/lib/debug/")) {
        errno = ENOENT;
        return -1;
    }
    return fails(kinds_of_path(path)) ? -1 : __real_open(path, flags);
}

static int kinds_of_system_call(long number, const long *args) {
    switch (number) {
    case SYS_madvise:
        return kinds_of_advice((int)args[2]);
    case PROCESS_MADVISE:
        return kinds_of_advice((int)args[3]) | CALL_PROCESS_MADVISE;
    case SYS_timer_create:
        return CALL_TIMER;
    case SYS_epoll_ctl:
        return (int)args[1] == EPOLL_CTL_ADD ? CALL_EPOLL : 0;
    case SYS_eventfd2:
        return CALL_EPOLL | CALL_DESCRIPTOR;
    case SYS_epoll_pwait:
        return CALL_EPOLL_WAIT;
    case EPOLL_PWAIT2:
        return CALL_EPOLL_WAIT | CALL_EPOLL_PWAIT2;
    case SYS_socket:
        return CALL_DESCRIPTOR;
    case SYS_accept4:
        return CALL_DESCRIPTOR | CALL_ACCEPT;
    case SYS_fcntl:
        return (int)args[1] == F_DUPFD_CLOEXEC ? CALL_DESCRIPTOR : 0;
    case SYS_openat:
        return (int)args[0] == AT_FDCWD ? kinds_of_path((const char *)args[1])
                                        : CALL_DESCRIPTOR | CALL_PROC;
    case SYS_membarrier:
        return CALL_MEMBARRIER;
    default:
        return 0;
    }
}

/* Like libc's, it takes six arguments whether or not they were passed. */
WRAP(long, syscall, long number, ...) {
    long args[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) {
        args[i] = va_arg(list, long);
    }
    va_end(list);
    return fails(kinds_of_system_call(number, args))
               ? -1
               : __real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
