/* tasks.h: the goroutines of a run. Each turn is a switch from the loop to one of them and back.
 *
 * A goroutine is a real G on a real stack, so dumps and sanitizers know it. Its task lies at the
 * top of that stack. */
#ifndef GORT_SIM_TASKS_H
#define GORT_SIM_TASKS_H

#include "clock.h"
#include "steps.h"

struct task {
    _Alignas(16) struct link link;
    struct actor actor;
    struct g *g;
    int host;
    uint64_t random; /* gort__sim.random, between its turns */

    const char *call; /* the latest, and where it was made */
    const void *site;
    struct callers callers;
    uint64_t step; /* its latest */

    /* Where it is in the program: a hash of its function, its latest call, the one before and how
     * that went. An address would tell more, but depends on how the compiler was told to work. */
    uint64_t place, function, last_call;
    uint32_t calls, turns_in_call;
    uint32_t calls_in_turn;
    uint32_t quiet_calls; /* since the last of any other kind */

    struct alarm stall;
    uint64_t stall_random;
    void *fake_stack; /* AddressSanitizer's, once it has been discarded */
};

struct tasks {
    struct list all;     /* that are live */
    struct task *latest; /* to take a turn, unless it has ended */
    uint64_t live, spawns, switches;
};

extern INTERNAL struct tasks gort__sim_tasks;

#define FOR_EACH_TASK(task)                                                       \
    for (struct task * (task) = (struct task *)gort__sim_tasks.all.first; (task); \
         (task) = (struct task *)(task)->link.next)

/* Between these two, the calling thread is the loop. */
void gort__sim_tasks_adopt_thread(void);
void gort__sim_tasks_release_thread(void);

/* Starts goroutine 1. Returns 0 or -ENOMEM. */
int gort__sim_tasks_begin(gort_fn test, void *arg);

/* NULL on the loop's stack and on other threads. */
struct task *gort__sim_current_task(void);
/* Whether the caller is a goroutine outside the runtime, in a run that has not begun to end. */
bool gort__sim_in_program(void);
uint64_t gort__sim_tasks_in_state(enum g_state state);

/* Makes a task that is not running a candidate again, at the place where it stopped. */
void gort__sim_task_offer(struct task *task, uintptr_t object);
struct step *gort__sim_task_step(struct task *task, const char *what, const void *site);
/* Takes a task that will not run again out of the live ones. */
void gort__sim_task_destroy(struct task *task);

/* For a goroutine: lets the others go first, or gives up its turn for good. */
void gort__sim_yield(void);
NORETURN void gort__sim_abandon(void);

#endif
