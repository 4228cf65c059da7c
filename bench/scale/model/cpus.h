/* cpus.h: threads on modelled CPUs, in virtual time.
 *
 * Every thread is a fibre with a clock of its own, and the one that is furthest behind runs. All
 * share one real thread, so nothing in the model needs a lock. */
#ifndef SCALE_CPUS_H
#define SCALE_CPUS_H

#include "record.h"

#define INLINE static inline __attribute__((always_inline))

enum { REMEMBERED_MISSES = 4, CACHED_SIZES = 64 };

struct thread {
    /* cpus.c */
    enum { RUNNING, QUEUED, ASLEEP, WAKING, ENDED } state;
    picos clock;
    int heap_index, cpu, last_cpu; /* the first two are -1 for none */
    void *sp, *tls;
    picos debt;       /* interrupts that it has yet to pay for */
    picos unfinished; /* while QUEUED: what it had been charged beyond that moment */
    picos next_tick, on_cpu_at, awake_at, last_burst, cpu_time;
    struct thread *next_queued;
    bool in_handler, timer_armed;
    int timer_signal;
    void *timer_tag;

    /* sleep.c */
    const void *awaited;
    struct thread **waits_in, *next_waiting;
    bool was_woken;
    picos slack;
    long sleeps;

    /* lines.c */
    bool in_miss;
    picos drained_at; /* when its buffered stores will be done */
    uintptr_t last_atomic;
    struct miss {
        uintptr_t pc, address;
        picos at;
    } misses[REMEMBERED_MISSES];
    unsigned miss_count;

    /* malloc.c */
    uint8_t cached_blocks[CACHED_SIZES];

    /* threads.c */
    int tid;
    void *(*fn)(void *), *arg;
};

extern struct thread *self;
extern picos now;     /* the running thread's clock */
extern picos horizon; /* the next thread's */
extern picos limit;   /* when the running thread must call pass_limit() */

/* The running thread's CPU, in the forms that struct line uses. */
extern struct cpu_name {
    int16_t owner;
    int word;
    uint64_t bit;
} here;

void start_first_thread(struct thread *t);

/* `t` is to run at that time, whatever time it had before. */
void run_at(struct thread *t, picos clock);

/* Lets every thread that is behind catch up. Call it before doing what another could observe. */
void catch_up(void);

void yield_cpu(void);

/* To block, a thread calls the first, arranges to be woken, and calls the second. */
void pass_cpu_on(void);
void run_next(void);

/* What a membarrier or a TLB shoot-down costs. */
void interrupt_others(void);

void pass_limit(void);

/* Time passes, and the thread may be interrupted. */
INLINE void advance(picos time) {
    steps++;
    now += time;
    if (__builtin_expect(now >= limit, 0)) {
        pass_limit();
    }
}

/* Time passes in the kernel. */
INLINE void charge(picos time) {
    total.kernel += time;
    now += time;
}

INLINE picos cpu_time_of(const struct thread *t) {
    return t->cpu_time + (t->cpu >= 0 ? MAX(now - t->on_cpu_at, 0) : 0);
}

#endif
