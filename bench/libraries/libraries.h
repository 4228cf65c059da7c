/* libraries.h: the workloads of bench-libraries, each defined where it is written. */
#ifndef BENCH_LIBRARIES_H
#define BENCH_LIBRARIES_H

#include "support.h"

double bench_cancel(int64_t n);
double bench_cancellable(int64_t n);
double bench_cancellable_thread(int64_t n);
double bench_thread_stack(int64_t n);

double bench_fetch(int64_t n);
double bench_serve(int64_t port);

#endif
