/* sleep.c: sleeping, waking and futexes. */
#include "sleep.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "kernel.h"

void stop_waiting(struct thread *t) {
    struct thread **link = t->waits_in;
    while (*link != t) {
        link = &(*link)->next_waiting;
    }
    *link = t->next_waiting;
    t->state = WAKING;
}

bool sleep_on(struct thread **list, const void *awaited, picos deadline) {
    struct thread *t = self;
    pass_cpu_on();
    t->last_burst = now - t->awake_at;
    t->state = ASLEEP;
    t->sleeps++;
    t->was_woken = false;
    t->awaited = awaited;
    t->waits_in = list;
    t->next_waiting = *list;
    *list = t;
    if (deadline != NEVER) {
        run_at(t, MAX(deadline, now) + t->slack + cost.wake / 2);
    }
    run_next();
    charge(2 * cost.sleep);
    return t->was_woken;
}

long wake(struct thread **list, const void *awaited, long most) {
    long count = 0;
    for (struct thread *t = *list, *next; t && count < most; t = next) {
        next = t->next_waiting;
        if (t->awaited == awaited) {
            stop_waiting(t);
            t->was_woken = true;
            charge(cost.waker);
            picos times_out = t->heap_index < 0 ? NEVER : t->clock;
            run_at(t, MIN(now + cost.wake, times_out));
            count++;
        }
    }
    return count;
}

static struct thread **list_for(const void *awaited) {
    enum { BITS = 10 };
    static struct thread *lists[1 << BITS];
    return &lists[(uintptr_t)awaited * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BITS)];
}

void sleep_for(picos length) {
    sleep_on(list_for(self), self, now + length);
}

long futex(const long *args) {
    const uint32_t *word = (void *)args[0];
    long op = args[1] & FUTEX_CMD_MASK;
    const struct timespec *time = (void *)args[3];
    if (op == FUTEX_WAKE) {
        return wake(list_for(word), word, (int)args[2]);
    }
    if (op != FUTEX_WAIT && op != FUTEX_WAIT_BITSET) {
        die("a futex operation is not modelled");
    }
    if (op == FUTEX_WAIT && time && length_of(time) == 0) { /* only a probe of the address */
        return call_host(SYS_futex, args);
    }
    if (*word != (uint32_t)args[2]) {
        return -EAGAIN;
    }
    picos deadline = !time ? NEVER : length_of(time) + (op == FUTEX_WAIT ? now : -EPOCH_NS * NS);
    return deadline > now && sleep_on(list_for(word), word, deadline) ? 0 : -ETIMEDOUT;
}
