#include "tasks.h"

#include "discard.h"

#include "base/race.h"
#include "locks.h"
#include "order.h"
#include "sched/state/observe.h"
#include "sync/waitq.h"

enum { QUARANTINE_SIZE = 4096 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEAK_IMPORT void __lsan_ignore_object(const void *object);
WEAK_IMPORT void *__asan_addr_is_in_fake_stack(void *stack, void *address, void **start,
                                               void **end);
/* NOLINTEND(bugprone-reserved-identifier) */

/* In this run. They may still be in the queues of what they waited for. */
static struct list discarded;

/* What the words point to is no leak of the program's. AddressSanitizer may keep a function's
 * locals in a frame of `fake_stack`, to which the real one points. */
__attribute__((no_sanitize("address"))) static void forgive(void *const *word, const void *end,
                                                            void *fake_stack) {
    for (; (const void *)word < end; word++) {
        void *first, *last;
        if (fake_stack && __asan_addr_is_in_fake_stack(fake_stack, *word, &first, &last)) {
            forgive(first, last, NULL);
        } else if (*word) {
            __lsan_ignore_object(*word);
        }
    }
}

static void forgive_leaks(struct task *task) {
    struct g *g = task->g;
    void *sp = load_relaxed(&g->sp);
    if (__asan_addr_is_in_fake_stack) { /* it must stay for as long as the real one */
        task->fake_stack = g->tool_state;
        g->tool_state = NULL;
    }
    forgive((void *const *)g, g + 1, NULL);
    forgive(gort__stack_holds(&g->stack, sp) ? sp : gort__stack_bottom(&g->stack), g->stack.top,
            task->fake_stack);
}

/* Its wait is left as one that has timed out, which wakers pass over. */
static void discard(struct task *task) {
    struct g *g = task->g;
    g->contested = true;
    store_relaxed(&g->claim, CLAIM_TAKEN);
    store_relaxed(&g->state, G_DEAD);
    if (__lsan_ignore_object) {
        forgive_leaks(task);
    }
    g->segments = NULL; /* kept, for the same reason as the stack */
    gort__sim_task_destroy(task);
    gort__list_append(&discarded, &task->link);
}

/* A group or a wait group that started it counts it as ended, since that may be the test's. This
 * comes after all have been discarded, so that none is woken by it. */
static void tell_supervisor(struct g *g) {
    struct spawn_options *options = g->origin.options;
    if (options && options->end) {
        g->origin.options = NULL;
        options->end(gort__self(), options);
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
        tell_supervisor(((struct task *)link)->g);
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
static void quarantine(struct task *task) {
    static struct task *tasks[QUARANTINE_SIZE];
    static size_t count;
    struct task **place = &tasks[count++ % QUARANTINE_SIZE];
    if (*place) {
        struct g *g = (*place)->g;
        if ((*place)->fake_stack) {
            g->tool_state = (*place)->fake_stack;
            gort__sanitizers_destroy(g);
        }
        gort__stack_give(&(struct stack *){&g->stack}, 1);
    }
    *place = task;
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
        quarantine((struct task *)link);
    }
    gort__race_acquire(&gort__sim_tasks);
}
