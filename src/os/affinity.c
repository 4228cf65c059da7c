#include "os/affinity.h"

#include <stdatomic.h>
#include <string.h>

#include "os/call.h"

static _Atomic int model;

/* Nothing here touches a record through libc, not even by memcmp: ThreadSanitizer would see that,
 * but not the wake-up that orders it. */
static bool are_equal(const cpu_set_t *a, const cpu_set_t *b) {
    cpu_set_t difference;
    CPU_XOR(&difference, a, b);
    return CPU_COUNT(&difference) == 0;
}

static void copy(cpu_set_t *to, const cpu_set_t *from) {
    for (size_t i = 0; i < sizeof *to / sizeof(unsigned long); i++) {
        ((volatile unsigned long *)to)[i] = ((const unsigned long *)from)[i];
    }
}

bool gort__os_affinity_get(int thread_id, cpu_set_t *cpus) {
    CPU_ZERO(cpus);
    return GORT_OS_SYSCALL(SYS_sched_getaffinity, thread_id, sizeof *cpus, cpus) > 0;
}

static bool set(int thread_id, const cpu_set_t *cpus) {
    return GORT_OS_SYSCALL(SYS_sched_setaffinity, thread_id, sizeof *cpus, cpus) == 0;
}

/* Widening moves no thread. Even so it is skipped where the outcome is known to be too wide. */
void gort__os_affinity_take(struct os_affinity *own, const cpu_set_t *cpus) {
    if (!own->is_narrow || !are_equal(&own->cpus, cpus)) {
        cpu_set_t widest;
        memset(&widest, 0xff, sizeof widest);
        set(0, &widest);
        own->is_narrow = !gort__os_affinity_get(0, &widest) || !are_equal(&widest, cpus);
        copy(&own->cpus, cpus);
    }
    if (own->is_narrow) {
        set(0, cpus);
    }
}

void gort__os_affinity_set_model(int thread_id) {
    atomic_store(&model, thread_id);
}

static bool get_usual(cpu_set_t *cpus) {
    int thread_id = atomic_load(&model);
    return thread_id != 0 && gort__os_affinity_get(thread_id, cpus);
}

/* A thread that missed a change while it was confined still has what it was last given, and so
 * catches up the next time. */
static bool is_pinned(const cpu_set_t *cpus, const struct os_affinity *its) {
    cpu_set_t usual;
    return !are_equal(cpus, &its->cpus) && !(get_usual(&usual) && are_equal(cpus, &usual));
}

bool gort__os_thread_confine(int thread_id, const struct os_affinity *its) {
    long cpu = GORT_OS_CALL(sched_getcpu());
    cpu_set_t cpus;
    if (cpu < 0 || !gort__os_affinity_get(thread_id, &cpus) || !CPU_ISSET((size_t)cpu, &cpus) ||
        is_pinned(&cpus, its)) {
        return false;
    }
    CPU_ZERO(&cpus);
    CPU_SET((size_t)cpu, &cpus);
    return set(thread_id, &cpus);
}

void gort__os_thread_unconfine(struct os_affinity *own) {
    cpu_set_t usual;
    if (!get_usual(&usual)) {
        copy(&usual, &own->cpus);
    }
    gort__os_affinity_take(own, &usual);
}
