#include "tasks.h"

#include "discard.h"

#include "base/race.h"
#include "locks.h"
#include "order.h"
#include "sync/waitq.h"

enum { QUARANTINE_SIZE = 4096 };

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
WEAK_IMPORT void __lsan_register_root_region(const void *start, size_t size);

/* In this run. They may still be in the queues of what they waited for. */
static struct list discarded;

/* Its wait is left as one that has timed out, which wakers pass over. */
static void discard(struct task *task) {
    struct g *g = task->g;
    g->contested = true;
    store_relaxed(&g->claim, CLAIM_TAKEN);
    store_relaxed(&g->state, G_DEAD);
    if (__lsan_register_root_region) {
        g->tool_state = NULL; /* its locals may be on a stack of the tool's, which must stay */
    }
    g->segments = NULL; /* kept, for the same reason as the stack */
    gort__sim_task_bury(task);
    gort__list_append(&discarded, &task->link);
}

/* A group or a wait group that started it counts it as ended, since that may be the test's. This
 * comes after all have been discarded, so that none is woken by it. */
static void tell_sponsor(struct g *g) {
    struct extras *extras = g->origin.extras;
    if (extras && extras->end) {
        g->origin.extras = NULL;
        extras->end(gort__self(), extras);
    }
}

void gort__sim_discard_host(int host) {
    const struct link *earlier = discarded.last;
    const struct task *caller = gort__sim_current_task();
    for (struct link *link = gort__sim_tasks.all.first, *next; link; link = next) {
        next = link->next;
        struct task *task = (struct task *)link;
        if (task->host == host && task != caller) {
            gort__race_acquire(task);
            gort__sim_withdraw(&task->actor);
            gort__sim_alarm_cancel(&task->stall);
            gort__timer_disarm(&task->g->deadline);
            gort__sim.test_returned |= task->g->origin.id == 1;
            discard(task);
        }
    }
    for (struct link *link = earlier ? earlier->next : discarded.first; link; link = link->next) {
        gort__sim_locks_release(((struct task *)link)->g, false);
        tell_sponsor(((struct task *)link)->g);
    }
}

/* Waiters that are found by an address all go, since the next run may use that address. */
static void empty_queue(const void *address) {
    struct waitq_bucket *bucket = gort__waitq_lock(address);
    while (gort__waitq_claim(bucket, address)) {
    }
    gort__waitq_unlock(bucket);
}

/* An object that outlives the run may point into the stack, which is not reused for a long time. */
static void quarantine(struct stack *stack) {
    static struct stack *stacks[QUARANTINE_SIZE];
    static size_t count;
    if (__lsan_register_root_region) { /* what it holds is no leak of the program's */
        __lsan_register_root_region(stack, STACK_RECORD_SIZE);
        __lsan_register_root_region(gort__stack_bottom(stack), gort__stack_size(stack));
        return;
    }
    struct stack **place = &stacks[count++ % QUARANTINE_SIZE];
    if (*place) {
        gort__stack_give(place, 1);
    }
    *place = stack;
}

void gort__sim_discard_all(void) {
    while (gort__sim_tasks.all.first) {
        struct task *task = (struct task *)gort__sim_tasks.all.first;
        gort__sim_locks_release(task->g, true);
        discard(task);
    }
    gort__sim_locks_end();
    for (const struct link *link = discarded.first; link; link = link->next) {
        const void *address = ((const struct task *)link)->g->waitq.address;
        if (address) {
            empty_queue(address);
        }
    }
    for (struct link *link; (link = gort__list_take_first(&discarded));) {
        quarantine(&((struct task *)link)->g->stack);
    }
    gort__race_acquire(&gort__sim_tasks);
}
