/* clocks.c: virtual clocks, and one timer on each thread's CPU clock, which cpus.c fires. */
#include <sys/resource.h>
#include <sys/syscall.h>

#include "kernel.h"
#include "sleep.h"
#include "threads.h"

long create_timer(const long *args) {
    const struct {
        void *tag;
        int signo, notify, tid;
    } *event = (void *)args[1];
    struct thread *t = (int)args[0] < 0 ? thread_by_id(event->tid) : NULL;
    if (!t) {
        die("only timers on a thread's CPU clock are modelled");
    }
    t->timer_signal = event->signo;
    t->timer_tag = event->tag;
    *(int *)args[2] = (int)(t - threads);
    return 0;
}

long set_timer(long timer, bool armed) {
    threads[(int)timer].timer_armed = armed;
    return 0;
}

int hook_getrusage(int who, struct rusage *usage) {
    (void)who;
    charge(cost.syscall);
    *usage = (struct rusage){.ru_nvcsw = self->sleeps};
    return 0;
}

int hook_clock_getres(clockid_t id, struct timespec *out) {
    *out = (struct timespec){0, id == CLOCK_MONOTONIC_COARSE ? cost.tick / NS : 1};
    return 0;
}

/* A negative id names a thread's CPU clock. */
int hook_clock_gettime(clockid_t id, struct timespec *out) {
    advance(id < 0 ? 2 * cost.syscall : cost.clock);
    catch_up(); /* so that no thread sees it go back */
    int64_t ns = EPOCH_NS + now / NS;
    if (id < 0 || id == CLOCK_THREAD_CPUTIME_ID) {
        struct thread *t = id < 0 ? thread_by_id(~(id >> 3)) : self;
        if (!t) {
            errno = EINVAL;
            return -1;
        }
        total.kernel += 2 * cost.syscall;
        record(CALL, SYS_clock_gettime, FRAME, 2 * cost.syscall);
        ns = cpu_time_of(t) / NS + 1;
    }
    *out = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}
