#include "debug/dump/guests.h"

#include "os/tasks.h"
#include "sched/goroutine/enter.h"

struct answer {
    struct registers registers;
    const char *status;
};

/* On the thread itself. It goes back to sleep in the same place, so its registers stay good. */
static void describe(const ucontext_t *context, void *arg) {
    struct answer *answer = arg;
    answer->registers = gort__arch_registers_of_context(context);
    answer->status = gort__wait_reason_text(gort__guest()->reason);
}

static bool is_own_thread(int thread_id) {
    FOR_EACH_M(m) {
        if (load_relaxed(&m->thread_id) == thread_id) {
            return true;
        }
    }
    return thread_id == gort__os_thread_id();
}

static void add_task(const struct os_task *task, void *snapshot) {
    struct answer answer;
    if (!is_own_thread(task->thread_id) && gort__protection_visit(task, describe, &answer)) {
        gort__snapshot_add_thread(snapshot, task->thread_id, answer.status, 0, &answer.registers);
    }
}

void gort__snapshot_add_guests(struct snapshot *snapshot) {
    if (atomic_load(&gort__sched.stuck_guest_count) > 0) {
        gort__os_each_task(add_task, snapshot);
    }
}
