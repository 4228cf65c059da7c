/* cpus.c: chooses the thread that runs next, and the CPU that it runs on. */
#include "cpus.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

#include "sleep.h"

enum { STEPS_PER_SWITCH = 12 };

struct thread *self;
picos now, horizon = NEVER, limit;
struct cpu_name here;

static struct thread *on_cpu[MAX_CPUS];

/* ---- A heap by clock, of the other threads that are running or have a time to wake ---- */

static struct thread *heap[MAX_THREADS];
static int heap_size;

static void heap_set(int i, struct thread *t) {
    heap[i] = t;
    t->heap_index = i;
}

static void heap_settle(int i, struct thread *t) {
    for (; i > 0 && t->clock < heap[(i - 1) / 2]->clock; i = (i - 1) / 2) {
        heap_set(i, heap[(i - 1) / 2]);
    }
    for (int child = 2 * i + 1; child < heap_size; i = child, child = 2 * i + 1) {
        child += child + 1 < heap_size && heap[child + 1]->clock < heap[child]->clock;
        if (t->clock < heap[child]->clock) {
            break;
        }
        heap_set(i, heap[child]);
    }
    heap_set(i, t);
}

static void heap_remove(struct thread *t) {
    struct thread *last = heap[--heap_size];
    if (last != t) {
        heap_settle(t->heap_index, last);
    }
    t->heap_index = -1;
}

static void set_limit(void) {
    horizon = heap_size ? heap[0]->clock : NEVER;
    picos lead_ends = MIN(horizon, now + LONGEST_STRIDE) + cost.quantum;
    limit = MIN(lead_ends, self->next_tick);
}

void run_at(struct thread *t, picos clock) {
    t->clock = clock;
    heap_settle(t->heap_index < 0 ? heap_size++ : t->heap_index, t);
    set_limit();
}

/* ---- The CPUs, and the one queue of threads that wait for any of them ---- */

static struct thread *first_queued, *last_queued;

static picos tick_after(picos time) {
    return (time / cost.tick + 1) * cost.tick;
}

static void take_cpu(struct thread *t, int cpu, picos at) {
    change_busy_cpus(1, at);
    on_cpu[cpu] = t;
    t->cpu = t->last_cpu = cpu;
    t->state = RUNNING;
    t->on_cpu_at = at;
    t->next_tick = tick_after(at);
}

static int leave_cpu(struct thread *t, picos at) {
    change_busy_cpus(-1, at);
    on_cpu[t->cpu] = NULL;
    t->cpu_time += MAX(at - t->on_cpu_at, 0);
    t->cpu = -1;
    return t->last_cpu;
}

static void enqueue(struct thread *t, bool in_front) {
    t->state = QUEUED;
    t->next_queued = in_front ? first_queued : NULL;
    if (!first_queued) {
        first_queued = last_queued = t;
    } else if (in_front) {
        first_queued = t;
    } else {
        last_queued = last_queued->next_queued = t;
    }
}

void pass_cpu_on(void) {
    int cpu = leave_cpu(self, now);
    struct thread *t = first_queued;
    if (t) {
        first_queued = t->next_queued;
        take_cpu(t, cpu, now);
        run_at(t, now + t->unfinished);
        t->unfinished = 0;
    }
}

static struct thread *longest_awake(void) {
    struct thread *found = NULL;
    for (int i = 0; i < cpu_count; i++) {
        struct thread *t = on_cpu[i];
        if (!t->in_miss && (!found || t->awake_at < found->awake_at)) {
            found = t;
        }
    }
    return found;
}

/* A thread that wakes takes its last CPU, any free one, or that of whoever has been awake longest,
 * if that is longer than it was itself last time. Otherwise it is queued. */
static bool find_cpu(struct thread *t) {
    t->awake_at = t->clock;
    int cpu = t->last_cpu;
    for (int i = 0; on_cpu[cpu] && i < cpu_count; i++) {
        cpu = i;
    }
    if (on_cpu[cpu]) {
        struct thread *victim = longest_awake();
        if (!victim || t->clock - victim->awake_at < t->last_burst) {
            enqueue(t, false);
            return false;
        }
        heap_remove(victim);
        victim->unfinished = victim->clock - t->clock;
        cpu = leave_cpu(victim, t->clock);
        enqueue(victim, true);
    }
    take_cpu(t, cpu, t->clock);
    return true;
}

/* ---- Switching ---- */

/* threads.c makes the first such frame of each fibre. */
void fibre_switch(void **save_sp, void *sp, void *tls);
__asm__(".text\n.type fibre_switch, @function\nfibre_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp; wrfsbase %rdx\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

static void become(struct thread *t) {
    self = t;
    now = t->clock;
    here = (struct cpu_name){(int16_t)(t->cpu + 1), t->cpu / 64, UINT64_C(1) << t->cpu % 64};
    set_limit();
}

void start_first_thread(struct thread *t) {
    t->clock = NS;
    take_cpu(t, 0, t->clock);
    become(t);
}

void run_next(void) {
    struct thread *from = self, *t;
    do {
        if (heap_size == 0) {
            die("every thread is asleep for ever");
        }
        t = heap[0];
        heap_remove(t);
        while (is_phase_over(t->clock)) {
            end_phase(MIN(t->clock, phase_ends));
        }
        if (t->state == ASLEEP) { /* its time has run out */
            stop_waiting(t);
        }
    } while (t->state != RUNNING && !find_cpu(t));
    steps += STEPS_PER_SWITCH;
    become(t);
    if (t != from) {
        fibre_switch(&from->sp, t->sp, t->tls);
    }
}

void catch_up(void) {
    if (now > horizon || is_phase_over(now)) {
        self->clock = now;
        heap_settle(heap_size++, self);
        run_next();
    }
}

void yield_cpu(void) {
    catch_up();
    if (first_queued) {
        pass_cpu_on();
        enqueue(self, false);
        run_next();
    }
}

/* ---- Interrupts ---- */

void interrupt_others(void) {
    for (int i = 0; i < cpu_count; i++) {
        if (on_cpu[i] && on_cpu[i] != self) {
            on_cpu[i]->debt += cost.ipi;
            charge(cost.ipi / 10);
        }
    }
    charge(busy_cpus > 1 ? cost.ipi : 0);
}

static void fire_timer(struct thread *t) {
    struct sigaction action;
    sigaction(t->timer_signal, NULL, &action);
    siginfo_t info = {.si_signo = t->timer_signal, .si_code = SI_TIMER};
    info.si_value.sival_ptr = t->timer_tag;
    ucontext_t context = {0};
    charge(SIGNAL_COST);
    t->in_handler = true;
    action.sa_sigaction(t->timer_signal, &info, &context);
    t->in_handler = false;
}

void pass_limit(void) {
    struct thread *t = self;
    charge(t->debt);
    t->debt = 0;
    catch_up();
    if (now >= t->next_tick) {
        t->next_tick = tick_after(now);
        if (t->timer_armed && !t->in_handler) {
            fire_timer(t);
        }
        yield_cpu();
    }
    set_limit();
}
