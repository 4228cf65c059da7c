/* costs.h: the modelled machine's size and prices. Change a price only for a measured reason. */
#ifndef SCALE_COSTS_H
#define SCALE_COSTS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

typedef int64_t picos;
#define NS INT64_C(1000)
#define NEVER INT64_MAX

enum { MAX_CPUS = 192, MAX_THREADS = 4096, MAX_FDS = 1 << 16 };

/* In ns. SCALE_<name> in the environment overrides each. */
#define COSTS(X)                                                                          \
    X(transfer, 80)  /* a line moves from one CPU to another */                           \
    X(hold, 10)      /* a CPU keeps a line that another is waiting for */                 \
    X(share, 8)      /* a clean line is busy for each reader */                           \
    X(overlap, 14)   /* a miss that the CPU could start along with the one before */      \
    X(access, 0.25)  /* a hit, with the instructions around it */                         \
    X(atomic, 4)     /* a locked instruction that hits */                                 \
    X(pause, 20)     /* one turn of a spin */                                             \
    X(clock, 25)     /* reading the time */                                               \
    X(malloc, 8)     /* from the thread's cache, and twice this from an arena */          \
    X(syscall, 200)  /* any call that is not in call_cost() */                            \
    X(fault, 1000)   /* the first touch of a page */                                      \
    X(sleep, 1500)   /* going to sleep, and again on waking */                            \
    X(waker, 1500)   /* waking a thread costs the waker this */                           \
    X(wake, 10000)   /* and the thread runs this much later */                            \
    X(ipi, 1000)     /* a membarrier or a TLB shoot-down, to each other running thread */ \
    X(tick, 4000000) /* the kernel's, at which CPU timers fire */                         \
    X(quantum, 1000) /* how far a thread may run ahead, on lines that are not moving */   \
    X(hot, 3000)     /* how long a line counts as moving */

#define DECLARE_COST(name, ns) picos name;
extern struct costs { COSTS(DECLARE_COST) } cost;

#define SIGNAL_COST (2000 * NS)
#define NEW_THREAD_COST (20000 * NS)
#define EVENT_COST (100 * NS)       /* each that epoll_wait returns */
#define RANGE_COST (200 * NS)       /* each that process_madvise is given */
#define DEFAULT_SLACK (50000 * NS)  /* how late a sleep may end */
#define LONGEST_STRIDE (50000 * NS) /* a thread looks for interrupts at least this often */

picos call_cost(long number);

extern int cpu_count;             /* SCALE_cpus */
extern bool guesses_kernel_locks; /* SCALE_kernel */
extern int64_t step_budget;       /* SCALE_steps: it cuts a costly window short, repeatably */

void load_costs(void);

/* Ends the process, for what the model cannot do. */
__attribute__((noreturn)) void die(const char *why);

#endif
