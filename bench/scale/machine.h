/* machine.h: what a workload asks of the machine it runs on, which is model/ or real.c. */
#ifndef SCALE_MACHINE_H
#define SCALE_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

/* Computes for so long, touching no memory. It can be preempted. */
void machine_work(int64_t ns);

/* Counts finished operations, without sharing a cache line. */
void machine_count(int64_t operations);

/* Whether so many have been counted since the start. For one goroutine that paces a load. */
bool machine_has_counted(int64_t operations);

/* Set-up is over. The machine warms up, measures, prints a record in JSON and ends the process.
 * The model measures for `window_ns`, after half as long. A real machine takes longer. */
void machine_measure(int64_t window_ns);

#endif
