/* calls.c: where system calls enter the model, are charged, and are sent to their part of it. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "kernel.h"
#include "sleep.h"

enum { LARGEST_ERRNO = 4095 };

static long get_affinity(size_t size, cpu_set_t *set) {
    memset(set, 0, size);
    for (size_t cpu = 0; cpu < (size_t)cpu_count; cpu++) {
        CPU_SET_S(cpu, size, set);
    }
    return (long)size;
}

/* It counts as spinning, and not as the kernel's time. */
static long yield(void **frame) {
    picos price = call_cost(SYS_sched_yield);
    record(SPIN, self->last_atomic, frame, price);
    total.kernel -= price;
    total.spin += price;
    yield_cpu();
    return 0;
}

static long dispatch(long number, const long *args, void **frame) {
    switch (number) {
    case SYS_futex:
        return futex(args);
    case SYS_nanosleep:
        sleep_for(length_of((void *)args[0]));
        return 0;
    case SYS_sched_yield:
        return yield(frame);
    case SYS_epoll_wait:
    case SYS_epoll_pwait: {
        int ms = (int)args[3];
        return wait_for_events(args, ms < 0 ? NEVER : now + ms * (1000000 * NS), frame);
    }
    case SYS_epoll_pwait2:
        return wait_for_events(args, args[3] ? now + length_of((void *)args[3]) : NEVER, frame);
    case SYS_membarrier:
        interrupt_others();
        return 0;
    case SYS_gettid:
        return self->tid;
    case SYS_prctl:
        if (args[0] == PR_SET_TIMERSLACK) {
            self->slack = args[1] * NS;
        }
        return 0;
    case SYS_sched_getaffinity:
        return get_affinity((size_t)args[1], (void *)args[2]);
    case SYS_sched_setaffinity:
    case SYS_sched_setscheduler:
    case SYS_rt_sigprocmask:
        return 0;
    case SYS_timer_create:
        return create_timer(args);
    case SYS_timer_settime:
        return set_timer(args[0], length_of(&((struct itimerspec *)args[2])->it_value) > 0);
    case SYS_timer_delete:
        return set_timer(args[0], false);
    case SYS_ppoll:
        if (!args[2] || length_of((void *)args[2]) > 0) {
            die("a ppoll that waits is not modelled");
        }
        return call_host(number, args);
    case SYS_rt_tgsigqueueinfo:
    case SYS_tgkill:
    case SYS_io_uring_setup:
        die("signals between threads and io_uring are not modelled");
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_process_madvise:
        return change_memory(number, args, frame);
    default:
        return use_descriptor(number, args, frame);
    }
}

static long call(long number, const long *args, void **frame) {
    struct thread *t = self;
    int errno_before = errno;
    picos used = cpu_time_of(t), began = now;
    long sleeps = t->sleeps;
    charge(call_cost(number));
    catch_up();
    long result = dispatch(number, args, frame);
    record(CALL, (uintptr_t)number, frame, cpu_time_of(t) - used);
    if (t->sleeps != sleeps) {
        record(SLEEP, (uintptr_t)number, frame, now - MAX(began, window_began));
    }
    advance(0);
    bool failed = result < 0 && result >= -LARGEST_ERRNO;
    errno = failed ? (int)-result : errno_before;
    return failed ? -1 : result;
}

#define CALL_WITH(number, ...) call(number, (long[6]){__VA_ARGS__}, FRAME)

long hook_syscall(long number, long a, long b, long c, long d, long e, long f) {
    return CALL_WITH(number, a, b, c, d, e, f);
}

long hook_mmap(long start, long size, int protection, int flags, int fd, long offset) {
    return CALL_WITH(SYS_mmap, start, size, protection, flags, fd, offset);
}

long hook_munmap(long start, long size) {
    return CALL_WITH(SYS_munmap, start, size);
}

long hook_mprotect(long start, long size, int protection) {
    return CALL_WITH(SYS_mprotect, start, size, protection);
}

long hook_madvise(long start, long size, int advice) {
    return CALL_WITH(SYS_madvise, start, size, advice);
}

long hook_nanosleep(long length) {
    return CALL_WITH(SYS_nanosleep, length);
}

int hook_sched_yield(void) {
    return (int)CALL_WITH(SYS_sched_yield, 0);
}

int hook_sched_getaffinity(int tid, long size, long set) {
    return CALL_WITH(SYS_sched_getaffinity, tid, size, set) < 0 ? -1 : 0;
}

int hook_sched_getcpu(void) {
    return self->cpu;
}

/* A timer's handler is simply called, so there is no signal stack and nothing is blocked. */
int hook_sigaltstack(void) {
    return 0;
}

int hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    (void)how, (void)set;
    if (old) {
        sigemptyset(old);
    }
    return (int)CALL_WITH(SYS_rt_sigprocmask, 0);
}
