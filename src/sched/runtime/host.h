/* host.h: keeping up with the process and the container around the runtime. */
#ifndef GORT_SCHED_RUNTIME_HOST_H
#define GORT_SCHED_RUNTIME_HOST_H

#include "sched/state/service.h"

extern INTERNAL const struct service gort__host_service;

#endif
