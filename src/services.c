/* services.c: what the scheduler starts, drives and stops in the layers above it.
 *
 * Naming a service here must not bring its code into a static program that cannot reach it. So each
 * that a program may do without has a weak definition, which the real one replaces if anything else
 * has made the linker take its object.
 *
 * A setting can reach the tracer and the profiler where no call does. gort's link flags therefore
 * ask for both, unless they are told not to (cmake/Library.cmake). */
#include "base/options.h"
#include "base/report.h"
#include "sched/memory/reclaim.h"
#include "sched/monitor/interrupter.h"
#include "sched/runtime/host.h"
#include "sched/state/service.h"
#include "sync/keys.h"

/* An alias, since clang assumes that whatever replaces a weak constant has the same value. */
#define UNLESS_LINKED(name, stand_in) \
    extern const struct service name __attribute__((weak, alias(#stand_in)))

static void refuse_if(bool is_set, const char *setting, const char *tool, const char *function) {
    if (is_set) {
        gort__warn("ignoring %s: this program was linked without the %s; link it with -Wl,-u,%s",
                   setting, tool, function);
    }
}

static void refuse_traces(void) {
    refuse_if(gort__options.trace_path, "GORT_TRACE", "tracer", "gort_trace_start");
    refuse_if(gort__options.flight_window > 0, "GORT_FLIGHT", "tracer", "gort_trace_start");
}

static void refuse_profiles(void) {
    bool is_set = false;
    for (size_t kind = 0; kind < COUNT_OF(gort__options.profile_paths); kind++) {
        is_set = is_set || gort__options.profile_paths[kind];
    }
    refuse_if(is_set, "GORT_PROFILE", "profiler", "gort_profile_start");
}

static const struct service nothing = {0};
static const struct service no_tracer = {.start = refuse_traces};
static const struct service no_profiler = {.start = refuse_profiles};

UNLESS_LINKED(gort__interrupter_service, nothing);
UNLESS_LINKED(gort__keys_service, nothing);
UNLESS_LINKED(gort__io_service, nothing);
UNLESS_LINKED(gort__trace_service, no_tracer);
UNLESS_LINKED(gort__profile_service, no_profiler);

/* Any program may crash or deadlock. */
extern INTERNAL const struct service gort__debug_service;

SIM_REPLACES const struct service *const gort__services[] = {
    &gort__host_service,  &gort__interrupter_service, &gort__reclaim_service,
    &gort__keys_service,  &gort__io_service,          &gort__debug_service,
    &gort__trace_service, &gort__profile_service,     NULL,
};
