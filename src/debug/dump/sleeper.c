#include "debug/dump/sleeper.h"

#include "os/memory.h"
#include "os/wait.h"
#include "sched/goroutine/signals.h"
#include "sched/runtime/stopper.h"

/* For a thread that has woken to get a CPU, and then to sleep again or be stopped by its timer. */
#define PATIENCE SECOND
#define RETRY_INTERVAL (200 * MICROSECOND)

void gort__sleeper_free(struct stack_copy *copy) {
    if (copy->words) {
        gort__os_unmap(copy->words, copy->size);
        copy->words = NULL;
    }
}

/* Not memcpy, whose reading of others' frames a sanitizer would object to. */
__attribute__((no_sanitize("address", "thread"))) static void fill(const struct stack_copy *copy) {
    const volatile uintptr_t *words = (const uintptr_t *)copy->home;
    for (size_t i = 0; i < copy->size / sizeof *words; i++) {
        copy->words[i] = words[i];
    }
}

/* Returns -EAGAIN if the thread could run, or has. */
static int try_to_copy(const struct g *g, int thread_id, struct stack_copy *copy) {
    int64_t used = gort__os_thread_cpu_time(thread_id);
    struct os_task_call call;
    int error = gort__os_task_call(thread_id, &call);
    const struct stack *stack = error ? NULL : gort__segment_holding(g, (const char *)call.sp);
    if (!stack) {
        return error ? error : -EFAULT;
    }
    size_t size = (uintptr_t)stack->top - call.sp;
    /* After a system call's instruction, or else at one that has faulted. */
    *copy = (struct stack_copy){gort__os_map(size), size, call.sp, call.pc - (call.number >= 0)};
    if (!copy->words) {
        return -ENOMEM;
    }
    fill(copy);
    if (gort__os_thread_cpu_time(thread_id) != used) {
        gort__sleeper_free(copy);
        return -EAGAIN;
    }
    return 0;
}

void gort__sleeper_copy(const struct g *g, struct stack_copy *copy) {
    copy->words = NULL;
    if (!gort__world_is_asleep(g)) {
        return;
    }
    struct m *m = g->m;
    int64_t deadline = gort__os_now() + PATIENCE;
    for (;; gort__os_nap(RETRY_INTERVAL)) {
        int error = try_to_copy(g, load_relaxed(&m->thread_id), copy);
        if (!gort__world_is_asleep(g)) {
            gort__sleeper_free(copy);
            return;
        }
        if (error != -EAGAIN || gort__os_now() > deadline) {
            return;
        }
        gort__signals_arm_to_stop(m);
    }
}
