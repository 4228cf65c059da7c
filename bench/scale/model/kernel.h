/* kernel.h: the parts of the modelled kernel. Waiting is virtual. Other calls are really made, and
 * charged from a table. Each takes a call's six arguments, and returns its result or -errno. */
#ifndef SCALE_KERNEL_H
#define SCALE_KERNEL_H

#include <errno.h>
#include <unistd.h>

#include "cpus.h"

/* mappings.c */
long change_memory(long number, const long *args, void **frame);

/* descriptors.c */
long wait_for_events(const long *args, picos deadline, void **frame);
long use_descriptor(long number, const long *args, void **frame);

/* clocks.c */
long create_timer(const long *args);
long set_timer(long timer, bool armed);

/* calls.c */
int hook_sched_yield(void);

static inline long call_host(long number, const long *args) {
    enum { STEPS_PER_CALL = 400 };
    steps += STEPS_PER_CALL;
    long result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    return result == -1 ? -errno : result;
}

/* runner/scale_costs.py has the same list. */
enum kernel_lock { LOCK_EPOLL_LIST, LOCK_EPOLL_MUTEX, LOCK_FILES, LOCK_MMAP };

/* A guess: the lock is held while so many lines move, and for `extra` of the call's own time. */
static inline void take_kernel_lock(enum kernel_lock name, picos *free_at, long lines, picos extra,
                                    void **frame) {
    if (guesses_kernel_locks && cpu_count > 1) {
        catch_up();
        picos delay = MAX(*free_at - now, 0) + lines * cost.transfer;
        *free_at = now + delay + extra;
        record(KERNEL_LOCK, name, frame, delay);
        charge(delay);
    }
}

#endif
