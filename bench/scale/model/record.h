/* record.h: the window of measurement, and what the time within it was spent on. */
#ifndef SCALE_RECORD_H
#define SCALE_RECORD_H

#include "costs.h"

/* A cost is put down to the callers of the model's entry point, which passes this on. */
#define FRAME __builtin_frame_address(0)

/* runner/scale_costs.py has the same list. */
enum kind { READ, WRITE, ATOMIC, PREFETCH, SPIN, CALL, KERNEL_LOCK, SLEEP };

extern struct totals {
    picos work, stall, spin, kernel, busy;
    int64_t operations, transfers, faults, threads;
} total;

extern int64_t steps; /* the host's effort, in units of one modelled access */

/* The phases are warming up and the window's two halves. Each ends at a time or a count of steps,
 * whichever comes first, and the end of the last prints the record and ends the process. */
extern picos phase_ends, window_began;
extern int64_t phase_steps;

void start_warming(picos at, picos window);
void end_phase(picos at);

static inline bool is_phase_over(picos at) {
    return at >= phase_ends || steps >= phase_steps;
}

extern int busy_cpus;
void change_busy_cpus(int change, picos at);

/* `what` is an address, or the number of a system call or a kernel lock. */
void record(enum kind kind, uintptr_t what, void **frame, picos time);

static inline bool is_static(uintptr_t address) {
    extern char __executable_start[], end[];
    return address >= (uintptr_t)__executable_start && address < (uintptr_t)end;
}

#endif
