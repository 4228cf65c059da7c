/* gort-sim.h: deterministic simulation, for tests. docs/simulation.md is its manual.
 *
 * A test links gort-sim in place of gort. One thread then runs every goroutine, and one seed
 * decides who goes next, how time passes and what the network does. */
#ifndef GORT_SIM_H
#define GORT_SIM_H

#include <gort.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Flags for gort_sim_options. */
#define GORT_SIM_STALLS 1u /* time may also pass while a goroutine is runnable */
#define GORT_SIM_TWICE 2u  /* each seed is run twice, and the two runs must agree */

/* Zero in any field asks for its default. In the environment, GORT_SIM_SEED asks for that run alone
 * and GORT_SIM_RUNS replaces `runs`. */
typedef struct gort_sim_options {
    uint64_t seed;      /* of the first run, default 1; each later run takes the next number */
    uint64_t runs;      /* default 1000 */
    uint64_t max_steps; /* in one run; default 1,000,000 */
    uint64_t flags;
    uint64_t reserved[4]; /* must be zero */
} gort_sim_options;

/* How a run can fail. */
enum {
    GORT_SIM_PANIC = 1, /* nothing recovered a panic, or a lock was misused */
    GORT_SIM_DEADLOCK,  /* no goroutine can ever go on, and the test has not returned */
    GORT_SIM_LEAK,      /* the test has returned, and left goroutines that can never go on */
    GORT_SIM_ENDLESS,   /* goroutines were still going after `max_steps` */
    GORT_SIM_DIVERGED   /* under GORT_SIM_TWICE, the second run differed from the first */
};

/* Describes the last run made, which is the failing one if there was one. */
typedef struct gort_sim_result {
    uint64_t runs; /* how many seeds were tried */
    uint64_t seed;
    uint64_t fingerprint;  /* of its whole schedule: the same seed gives the same one */
    gort_duration elapsed; /* virtual */
    char message[256];     /* a panic's text, or else what went wrong; empty if nothing did */
    uint64_t reserved[4];
} gort_sim_result;

/* For a plain thread. Runs `test(arg)` as goroutine 1, once for each seed, until one run fails. A
 * run lasts until every goroutine has ended. After a failure, child processes look for a simpler
 * run that fails in the same way, and a report goes to standard error. The failed run's goroutines
 * are discarded, with no deferred calls. `options` and `result` may be NULL.
 * Returns 0 or the kind of failure; -EINVAL for a NULL `test`, or a bad option or setting; -EDEADLK
 * in a goroutine; -EBUSY while another thread is in this call; -ELIBBAD if the program is linked
 * with libgort first; or -ENOMEM or -EAGAIN. */
int gort_sim_run(const gort_sim_options *options, gort_fn test, void *arg, gort_sim_result *result);

/* The rest are for the goroutines of a run. Anywhere else they end the process with a report. */

/* Returns a number below `limit`, or any number if `limit` is 0. It depends only on the seed and on
 * how many were drawn before. */
uint64_t gort_sim_random(uint64_t limit);

/* Moves the caller to the host of this name, which exists from its first mention. A goroutine
 * starts on the host of the one that started it, the test on "test". A socket stays where it was
 * opened. Returns 0; -EINVAL unless the name is up to 63 letters, digits, dots, hyphens and
 * underscores, begins with a letter and is not "localhost"; or -ENOSPC if there are 64 hosts
 * already. */
int gort_sim_set_host(const char *name);

/* Returns the name of the caller's host, which is valid until the run ends. */
const char *gort_sim_host(void);

/* gort_go on another host. Also returns the errors of gort_sim_set_host. */
int gort_sim_go(const char *host, gort_fn fn, void *arg);

/* Crashes the host, as a power cut would. Its goroutines, timers and hooks are discarded, with no
 * deferred calls, and do not count as leaks. Its ports are free at once. A peer's read does not
 * give 0: it waits, and gives an error once the host is back or 150 seconds have passed.
 * gort_sim_go starts the host again.
 * Returns 0, -ENXIO if there is no such host, or -EINVAL if it is the caller's own or NULL. */
int gort_sim_crash(const char *host);

/* Each of the following acts on both directions between hosts `a` and `b`. NULL stands for every
 * other host that exists by then. Returns 0, -ENXIO if there is no such host, or -EINVAL. */

/* Cuts the link. Datagrams are lost. Streams wait, and give -ECONNABORTED after 150 seconds. */
int gort_sim_partition(const char *a, const char *b);

/* Ends a partition. Streams go on from where they were. */
int gort_sim_heal(const char *a, const char *b);

/* Breaks every connection, so that both ends get -ECONNRESET. */
int gort_sim_reset(const char *a, const char *b);

/* From now on, each datagram is lost with a chance of `percent`, from 0 to 100. */
int gort_sim_lose(const char *a, const char *b, int percent);

/* From now on, whatever is sent takes between `least` and `most` to arrive. */
int gort_sim_delay(const char *a, const char *b, gort_duration least, gort_duration most);

#pragma GCC visibility pop
#ifdef __cplusplus
}

/* The C++ library's clocks must be virtual too, as gort.hpp takes a point on one as a deadline.
 * These take their place in the whole program, and outside a run read the same. */
extern "C++" {
#include <chrono>
#include <ctime>

/* NOLINTNEXTLINE(misc-definitions-in-headers) */
[[gnu::weak]] std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
    return time_point(nanoseconds(gort_now().ns));
}

/* NOLINTNEXTLINE(misc-definitions-in-headers) */
[[gnu::weak]] std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept {
    timespec date{};
    clock_gettime(CLOCK_REALTIME, &date);
    return time_point(duration_cast<duration>(seconds(date.tv_sec) + nanoseconds(date.tv_nsec)));
}
}
#endif
#endif
