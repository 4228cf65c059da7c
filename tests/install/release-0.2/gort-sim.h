/* gort-sim.h as released in 0.2.0, without its comments. It never changes. */
/* clang-format off */
#ifndef GORT_SIM_H
#define GORT_SIM_H
#include <gort.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
#define GORT_SIM_STALLS 1u
#define GORT_SIM_TWICE 2u
typedef struct gort_sim_options {
    uint64_t seed;
    uint64_t runs;
    uint64_t max_steps;
    uint64_t flags;
    uint64_t reserved[4];
} gort_sim_options;
enum {
    GORT_SIM_PANIC = 1,
    GORT_SIM_DEADLOCK,
    GORT_SIM_LEAK,
    GORT_SIM_ENDLESS,
    GORT_SIM_DIVERGED
};
typedef struct gort_sim_result {
    uint64_t runs;
    uint64_t seed;
    uint64_t fingerprint;
    gort_duration elapsed;
    char message[256];
    uint64_t reserved[4];
} gort_sim_result;
int gort_sim_run(const gort_sim_options *options, gort_fn test, void *arg, gort_sim_result *result);
uint64_t gort_sim_random(uint64_t limit);
int gort_sim_set_host(const char *name);
const char *gort_sim_host(void);
int gort_sim_go(const char *host, gort_fn fn, void *arg);
int gort_sim_partition(const char *a, const char *b);
int gort_sim_heal(const char *a, const char *b);
int gort_sim_reset(const char *a, const char *b);
int gort_sim_lose(const char *a, const char *b, int percent);
int gort_sim_delay(const char *a, const char *b, gort_duration least, gort_duration most);
#pragma GCC visibility pop
#ifdef __cplusplus
}
extern "C++" {
#include <chrono>
[[gnu::weak]] std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
    return time_point(nanoseconds(gort_now().ns));
}
}
#endif
#endif
