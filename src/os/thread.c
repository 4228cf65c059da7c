/* thread.c: each thread has one mapping: a guard, its signal stack, and then its own stack. */
#include "os/thread.h"

#include <link.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "os/call.h"
#include "os/clock.h"
#include "os/memory.h"

/* For the scheduler and gort_call_on_thread_stack. libc also carves the thread-locals out of it, so
 * their size is added. It asks for more if its tunables have it keep room for later ones. */
enum { FIRST_STACK_SIZE = 2 << 20, LAST_STACK_SIZE = 512 << 20 };

/* More than the remains of 10,000 threads take. */
#define PLENTY ((size_t)64 << 30)

/* Threads that these start take after them. The first thread may have been pinned since. */
static __thread __attribute__((tls_model("initial-exec"))) bool started_here;

static void *begin(void *arg) {
    struct os_thread *thread = arg;
    thread->frames = __builtin_frame_address(0);
    started_here = true;
    gort__os_heritage_take(&thread->heritage);
    return thread->fn(thread->arg);
}

static bool fenced; /* written before the runtime has threads */

void gort__os_thread_fence_signal_stacks(void) {
    fenced = true;
}

static int start_on_mapping(struct os_thread *thread, int open_signal) {
    size_t guard = gort__os_page_size();
    gort__os_prefer_huge_pages(thread->mapping, thread->mapping_size, false);
    if (!gort__os_protect(thread->mapping, guard)) {
        return -ENOMEM;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    size_t below = guard + OS_SIGNAL_STACK_SIZE;
    if (fenced) {
        gort__os_protect(thread->mapping + below, guard);
    }
    pthread_attr_setstack(&attributes, thread->mapping + below, thread->mapping_size - below);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    if (open_signal != 0) {
        sigdelset(&all, open_signal);
    }
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread->handle, &attributes, begin, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return -error;
}

static int add_thread_locals(struct dl_phdr_info *info, size_t info_size, void *total) {
    (void)info_size;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_TLS) {
            /* Aligning them may cost both before and after. */
            *(size_t *)total += info->dlpi_phdr[i].p_memsz + 2 * info->dlpi_phdr[i].p_align;
        }
    }
    return 0;
}

/* What libc takes is fixed when the program starts, so the loader's lock is needed only once. */
static size_t thread_locals_size(void) {
    static _Atomic size_t known;
    if (known == 0) {
        size_t page = gort__os_page_size();
        size_t total = 0;
        dl_iterate_phdr(add_thread_locals, &total);
        known = (total / page + 1) * page;
    }
    return known;
}

static void unmap_stack(struct os_thread *thread) {
    gort__os_unmap(thread->mapping, thread->mapping_size);
    thread->mapping = NULL;
}

int gort__os_thread_start(struct os_thread *thread, void *(*fn)(void *arg), void *arg,
                          int open_signal) {
    int errno_before = errno;
    *thread = (struct os_thread){
        .mapping = thread->remains, .mapping_size = thread->mapping_size, .fn = fn, .arg = arg};
    if (!started_here) {
        gort__os_heritage_read(&thread->heritage);
    }
    int result = -EINVAL; /* what libc says when the thread-locals do not fit */
    for (size_t size = FIRST_STACK_SIZE; result == -EINVAL && size <= LAST_STACK_SIZE; size *= 4) {
        if (!thread->mapping) {
            thread->mapping_size = size + thread_locals_size();
            thread->mapping = gort__os_map(thread->mapping_size);
        }
        result = thread->mapping ? start_on_mapping(thread, open_signal) : -ENOMEM;
        if (result != 0 && thread->mapping) {
            unmap_stack(thread);
        }
    }
    errno = errno_before;
    return result;
}

void gort__os_thread_join(struct os_thread *thread) {
    if (thread->mapping) {
        pthread_join(thread->handle, NULL);
        unmap_stack(thread);
    } else if (thread->remains) {
        gort__os_unmap(thread->remains, thread->mapping_size);
        thread->remains = NULL;
    }
}

bool gort__os_thread_try_join(struct os_thread *thread) {
    if (pthread_tryjoin_np(thread->handle, NULL) != 0) {
        return false;
    }
    if (gort__os_maps_for_free(PLENTY)) {
        size_t page = gort__os_page_size();
        gort__os_discard(thread->mapping, (size_t)(thread->frames - thread->mapping) / page * page);
        thread->remains = thread->mapping;
        thread->mapping = NULL;
    } else {
        unmap_stack(thread);
    }
    return true;
}

void *gort__os_thread_signal_stack(const struct os_thread *thread) {
    return thread->mapping + gort__os_page_size();
}

void gort__os_thread_name(const char *name) {
    GORT_OS_SYSCALL(SYS_prctl, PR_SET_NAME, name, 0, 0, 0);
}

void gort__os_thread_slack(int64_t ns) {
    GORT_OS_SYSCALL(SYS_prctl, PR_SET_TIMERSLACK, ns, 0, 0, 0);
}

/* Of the threads that are owed time, the kernel runs first the one whose slice would end first. */
void gort__os_thread_prefer_prompt_wakes(void) {
    struct { /* the kernel's struct sched_attr, which most libcs lack */
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness, priority;
        uint64_t slice, deadline, period;
    } own = {0};
    if (GORT_OS_SYSCALL(SYS_sched_getattr, 0, &own, sizeof own, 0) == 0 &&
        own.policy == SCHED_OTHER) {
        own.slice = 100 * MICROSECOND; /* the least that it allows */
        GORT_OS_SYSCALL(SYS_sched_setattr, 0, &own, 0);
    }
}

bool gort__os_thread_has_children(void) {
    siginfo_t unused;
    return GORT_OS_SYSCALL(SYS_waitid, P_ALL, 0, &unused,
                           WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD, NULL) == 0;
}

int gort__os_cpu_timer_create(int thread_id, int signo, void *tag) {
    struct { /* the kernel's struct sigevent, whose last field each libc names differently */
        void *tag;
        int signo, notify, thread_id, padding[11];
    } event = {tag, signo, SIGEV_THREAD_ID, thread_id, {0}};
    int timer = 0;
    long result =
        GORT_OS_SYSCALL(SYS_timer_create, gort__os_thread_clock(thread_id), &event, &timer);
    return result < 0 ? (int)result : timer;
}

void gort__os_cpu_timer_set(int timer, bool armed) {
    struct timespec soon = {.tv_nsec = armed ? 100 * MICROSECOND : 0}; /* less than any tick */
    struct itimerspec setting = {.it_interval = soon, .it_value = soon};
    GORT_OS_SYSCALL(SYS_timer_settime, timer, 0, &setting, NULL);
}

void gort__os_cpu_timer_repeat(int timer, int64_t first, int64_t period) {
    struct itimerspec setting = {gort__os_timespec(period), gort__os_timespec(first)};
    GORT_OS_SYSCALL(SYS_timer_settime, timer, 0, &setting, NULL);
}

void gort__os_cpu_timer_delete(int timer) {
    GORT_OS_SYSCALL(SYS_timer_delete, timer);
}

long gort__os_thread_sleeps(void) {
    struct rusage usage;
    long result = GORT_OS_CALL(getrusage(RUSAGE_THREAD, &usage));
    return result < 0 ? result : usage.ru_nvcsw;
}

/* The coarse clocks advance once a tick. */
int64_t gort__os_kernel_tick(void) {
    struct timespec tick = {.tv_nsec = 4 * MILLISECOND};
    GORT_OS_CALL(clock_getres(CLOCK_MONOTONIC_COARSE, &tick));
    return gort__os_nanoseconds(tick);
}
