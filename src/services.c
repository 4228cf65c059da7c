/* services.c: what the scheduler starts, drives and stops in the layers above it. */
#include "sched/memory/reclaim.h"
#include "sched/monitor/interrupter.h"
#include "sched/runtime/host.h"
#include "sched/state/service.h"
#include "sync/keys.h"

extern INTERNAL const struct service gort__io_service, gort__debug_service, gort__trace_service;
extern INTERNAL const struct service gort__profile_service;

SIM_REPLACES const struct service *const gort__services[] = {
    &gort__host_service,  &gort__interrupter_service, &gort__reclaim_service,
    &gort__keys_service,  &gort__io_service,          &gort__debug_service,
    &gort__trace_service, &gort__profile_service,     NULL,
};
