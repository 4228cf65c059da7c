/* workloads.h: every workload that runs on gort.
 * One with a twin in ../go is defined by the comment on that twin, in the file of the same name.
 * The others are defined where they are written. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <stdint.h>

/* sched.c */
double bench_yield(int64_t n);
double bench_spawn(int64_t n);
double bench_skynet(int64_t n);
double bench_fib(int64_t n);
double bench_mutex(int64_t n);
double bench_cpu(int64_t n);
double bench_hello(int64_t n);

/* chans.c */
double bench_pingpong(int64_t n);
double bench_pingpong_deep(int64_t n);
double bench_pingpong_kept(int64_t n);
double bench_ring(int64_t n);
double bench_mpmc(int64_t n);
double bench_select(int64_t n);
double bench_sieve(int64_t n);

/* timers.c */
double bench_timers(int64_t n);
double bench_sleep_late(int64_t n);
double bench_hog_latency(int64_t n);

/* system.c */
double bench_syscall(int64_t n);
double bench_blocking(int64_t n);
double bench_blocking_unannounced(int64_t n);
double bench_parked(int64_t n);
double bench_parked_private(int64_t n);

/* net.c */
double bench_echo(int64_t n);
__attribute__((noreturn)) void bench_httpd(int64_t port);

/* mixed.c */
double bench_pool_1us(int64_t n);
double bench_pool_10us(int64_t n);
double bench_pool_100us(int64_t n);
double bench_request(int64_t n);
double bench_rpc(int64_t n);

/* inspect.c */
double bench_stop_world(int64_t n);
double bench_scan_stacks(int64_t n);
double bench_dump(int64_t n);
double bench_idle(int64_t n);

/* policy.c */
double bench_lock_queue(int64_t n);
double bench_overload(int64_t n);
double bench_background_wait(int64_t n);
double bench_background_cost(int64_t n);
double bench_announced(int64_t n);

#endif
