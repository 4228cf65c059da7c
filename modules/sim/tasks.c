/* tasks.c: spawning, parking, waking and switching, in place of the scheduler's.
 *
 * A goroutine is a real G on a real stack, so dumps and sanitizers know it. Its task lies at the
 * top of that stack. Functions whose frames stay on the stack across a switch have gort__ in their
 * names, which keeps them out of dumps. */
#include "tasks.h"

#include <string.h>

#include "arch/unwind.h"
#include "base/race.h"
#include "sched/goroutine/park.h"
#include "sched/goroutine/spawn.h"
#include "sched/memory/reclaim.h"
#include "sched/proc/priority.h"
#include "sched/proc/watch.h"
#include "sched/state/cache.h"
#include "sched/state/start.h"
#include "stack/guard.h"
#include "steps.h"
#include "sync/panic.h"
#include "sync/waitq.h"

enum {
    /* Even a run that makes no choice at some calls does after this many in a row. */
    MOST_PASSED_OVER = 32,
    /* A panic's deferred calls free what others are using. Those would crash before it is reported.
     */
    MOST_CALLS_IN_PANIC = 1024,
    QUARANTINE_SIZE = 4096,
};

struct task {
    _Alignas(16) struct link link;
    struct actor actor;
    struct alarm stall;
    struct g *g;
    int host;
    const char *call; /* the latest, and where it was made */
    const void *site;
    struct callers callers;
    uint64_t step; /* its latest */
    uint32_t calls_in_turn;
};

/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEAK_IMPORT struct exceptions *__cxa_get_globals(void);
WEAK_IMPORT void __lsan_register_root_region(const void *start, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

struct task_counts gort__sim_tasks;

static struct m machine;
static struct list live;

static struct task *task_of(const struct g *g) {
    return (struct task *)g->stack.top - 1;
}

/* NULL on the loop's stack and on other threads. */
static struct task *current_task(void) {
    struct g *g = gort__current_m() ? load_relaxed(&machine.g) : &machine.g0;
    return g == &machine.g0 ? NULL : task_of(g);
}

uint64_t gort__sim_tasks_in_state(enum g_state state) {
    uint64_t count = 0;
    for (const struct link *link = live.first; link; link = link->next) {
        count += gort__g_state(((const struct task *)link)->g) == state;
    }
    return count;
}

static struct step *take_step(struct task *task, const char *what, const void *site) {
    gort__sim_clock_creep();
    task->step = gort__sim_steps.count;
    struct step *step = gort__sim_steps_add(what, site, task->g->origin.id, gort__sim.host);
    if (site) {
        step->callers = task->callers;
    }
    return step;
}

/* ---- Switching ---- */

ALWAYS_INLINE void exchange(struct g *from, struct g *to) {
    int own_errno = *machine.errno_slot;
    struct exceptions own_exceptions = *machine.exceptions;
    void *sp = load_relaxed(&to->sp);
    store_relaxed(&to->sp, NULL);
    store_relaxed(&machine.g, to);
    bool observed = gort__observed_by(OBSERVER_SANITIZER);
    if (observed) {
        gort__sanitizers_leaving(from, to);
    }
    gort__arch_switch(&from->sp, sp);
    if (observed) {
        gort__sanitizers_arrived(from);
    }
    *machine.errno_slot = own_errno;
    *machine.exceptions = own_exceptions;
}

/* Inside the runtime. The caller's state already says why it stops. */
NOINLINE static void gort__sim_end_turn(struct g *self) {
    exchange(self, &machine.g0);
}

/* Outside the runtime, for a goroutine that has just offered itself. */
ALWAYS_INLINE void await_turn(struct task *task) {
    struct g *self = gort__enter();
    gort__g_move(self, G_RUNNING, G_RUNNABLE);
    gort__sim_end_turn(task->g);
    gort__leave(self);
}

static void bury(struct g *g) {
    gort__list_remove(&live, &task_of(g)->link);
    gort__sim_tasks.live--;
    gort__segments_release(g);
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_bury(g);
    }
}

static void end_stall(struct alarm *alarm) {
    struct task *task = CONTAINER_OF(alarm, struct task, stall);
    gort__sim_offer(&task->actor, task->site, task->actor.object);
}

static void prolong_stall(struct alarm *alarm) {
    gort__sim_alarm_set(alarm, end_stall, gort__sim_clock_stall_end());
}

/* Either the whole process stands still, or this goroutine does while the others go on. They first
 * get a moment in which to set the alarms that it may then miss. */
static void stall(struct task *task) {
    take_step(task, "stalls", task->site);
    if (gort__sim_one_in(3)) {
        gort__sim.now = gort__sim_clock_stall_end();
        end_stall(&task->stall);
    } else {
        gort__sim_alarm_set(&task->stall, prolong_stall, gort__sim_after(20 * MICROSECOND));
    }
}

static void take_turn(struct actor *actor) {
    struct task *task = CONTAINER_OF(actor, struct task, actor);
    struct g *g = task->g;
    gort__sim.host = task->host;
    if (gort__sim_strategy_stalls(actor)) {
        stall(task);
        return;
    }
    gort__sim_steps.fingerprint = gort__sim_mix(gort__sim_steps.fingerprint, g->origin.id);
    gort__sim_tasks.switches++;
    task->calls_in_turn = 0;
    gort__g_move(g, G_RUNNABLE, G_RUNNING);
    exchange(&machine.g0, g);
    task->host = gort__sim.host;
    if (gort__g_state(g) == G_DEAD) {
        bury(g);
        gort__stack_give(&(struct stack *){&g->stack}, 1);
    }
}

/* ---- Around the program's calls ---- */

struct frame {
    const struct frame *caller;
    const void *site;
};

/* Code without frame pointers leaves any value in the chain, so it may lead anywhere on the stack.
 */
__attribute__((no_sanitize("address", "thread"))) static void
note_callers(struct task *task, const struct frame *frame) {
    const struct stack *stack = task->g->segments ? task->g->segments : &task->g->stack;
    task->callers = (struct callers){0};
    if (!gort__stack_holds(stack, frame)) {
        return;
    }
    uintptr_t last = (uintptr_t)stack->top - sizeof *frame;
    bool is_beyond_call = false;
    for (size_t count = 0; count < CALLERS_KEPT; frame = frame->caller) {
        const void *site = (const void *)gort__arch_unsigned((uintptr_t)frame->site);
        if (is_beyond_call) {
            task->callers.sites[count++] = site;
        }
        is_beyond_call |= site == task->site;
        uintptr_t next = (uintptr_t)frame->caller;
        if (next <= (uintptr_t)frame || next > last || next % _Alignof(struct frame) != 0) {
            return;
        }
    }
}

void gort__sim_call_begin(const char *call, uintptr_t object, const void *site) {
    struct task *task = current_task();
    if (!task) {
        if (object != OBJECT_PRIVATE && !gort__current_m() && atomic_load(&gort__sim.running)) {
            gort__fatal("gort-sim cannot simulate another thread, and one has called %s", call);
        }
        return;
    }
    task->call = call;
    task->site = site;
    note_callers(task, __builtin_frame_address(0));
    uint32_t period = gort__is_panicking(task->g)        ? MOST_CALLS_IN_PANIC
                      : gort__sim_chooses_before(object) ? 1
                                                         : MOST_PASSED_OVER;
    if (++task->calls_in_turn >= period) {
        gort__sim_offer(&task->actor, site, object);
        await_turn(task);
    }
    take_step(task, call, site);
}

/* A choice here parts a call from the plain reads and writes that follow it. The object may have
 * been freed by now, and its address reused or not, so it must play no part. */
void gort__sim_call_end(const char *call, uintptr_t object, const void *site, int64_t result) {
    struct task *task = current_task();
    if (!task) {
        return;
    }
    struct step *step = gort__sim_step_at(&gort__sim_steps, task->step);
    if (step && step->what == call) {
        step->result = result;
    }
    if (gort__sim_chooses_after(object) && !(step && step->resumes) &&
        !gort__is_panicking(task->g)) {
        gort__sim_offer(&task->actor, (const char *)site + 1, OBJECT_NONE);
        await_turn(task);
    }
}

void gort__sim_yield(void) {
    struct task *task = current_task();
    if (task) {
        gort__sim_clock_note_yield();
        gort__sim_offer_last(&task->actor, task->site);
        await_turn(task);
    }
}

void gort__sim_abandon(void) {
    gort__sim_end_turn(gort__enter());
    gort__bug("a discarded goroutine was resumed", __FILE__, __LINE__);
}

/* ---- Parking and waking ---- */

static void require_goroutine(const struct g *self) {
    if (!self->m) {
        gort__fatal("gort-sim: a call outside gort_sim_run would have to wait");
    }
}

void gort__switch_away(struct g *self) {
    require_goroutine(self);
    struct task *task = task_of(self);
    struct step *step = gort__sim_step_at(&gort__sim_steps, task->step);
    if (step) {
        step->waits = true;
    }
    store_relaxed(&self->waiting_since, gort__sim.now);
    gort__sim_end_turn(self);
    take_step(task, task->call, task->site)->resumes = true;
}

void gort__park_slowly(struct g *self, int64_t deadline) {
    require_goroutine(self);
    if (gort__cancelled(self) && gort__wait_cancel(self)) {
        gort__ready_elsewhere(self, self);
    } else if (deadline != NEVER) {
        gort__timer_arm(self, &self->deadline, gort__wait_expire, deadline);
    }
    gort__switch_away(self);
}

void gort__ready_elsewhere(struct g *self, struct g *g) {
    if (self != &machine.g0) {
        gort__sim_clock_note_progress();
    }
    gort__timer_disarm(&g->deadline);
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    g->origin.ready_at = gort__sim.now;
    gort__sim_offer(&task_of(g)->actor, (const char *)task_of(g)->site + 2, OBJECT_NONE);
}

void gort__ready_owner(struct g *self, struct g *g) {
    gort__ready_elsewhere(self, g);
}

void gort__ready_all(struct g *self, struct g_list *list) {
    for (struct g *g; (g = gort__g_list_take(list));) {
        gort__ready_elsewhere(self, g);
    }
}

/* ---- Starting and ending ---- */

void gort__g_exit(struct g *self) {
    struct task *task = task_of(self);
    gort__release_belongings(self);
    take_step(task, "ends", NULL);
    gort__sim_clock_note_progress();
    gort__sim.test_returned |= self->origin.id == 1;
    gort__race_release(&live); /* so that one run comes before the next */
    gort__g_move(self, G_RUNNING, G_DEAD);
    gort__sim_abandon();
}

static void gort__sim_goroutine(void *arg) {
    struct g *self = arg;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_arrived(self);
        gort__sanitizers_begin(self);
    }
    *machine.errno_slot = 0;
    *machine.exceptions = (struct exceptions){0};
    take_step(task_of(self), "starts", task_of(self)->site);
    gort__leave(self);
    struct extras *extras = self->origin.extras;
    if (extras && extras->begin) {
        extras->begin(self, extras);
    }
    self->origin.fn(self->origin.arg);
    gort__g_exit(self);
}

/* Inside the runtime. */
static int spawn(struct stack_pool *pool, struct newg origin, enum priority priority) {
    struct stack *stack;
    if (gort__stack_reserve(pool, 1) == 0) {
        return -ENOMEM;
    }
    gort__stack_take(pool, &stack, 1);
    if (gort__stack_is_bare(stack) && !gort__stack_protect(stack)) {
        gort__stack_give(&stack, 1);
        return -ENOMEM;
    }
    struct g *g = (struct g *)stack;
    gort__race_ignore_begin();
    memset(stack + 1, 0, sizeof *g - sizeof *stack);
    gort__race_ignore_end();
    g->m = &machine;
    g->priority = (uint8_t)priority; /* only to be read back: every order is tried */
    g->origin = origin;
    g->origin.ready_at = gort__sim.now;
    g->origin.id = ++gort__sim_tasks.spawns;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_spawn(&g->origin);
        gort__sanitizers_create(g);
    }

    struct task *task = task_of(g);
    *task = (struct task){.actor.act = take_turn,
                          .g = g,
                          .host = gort__sim.host,
                          .call = "starts",
                          .site = (const char *)origin.fn + 1};
    store_relaxed(&g->sp, gort__arch_prepare(task, gort__sim_goroutine, g));
    gort__g_move(g, G_IDLE, G_RUNNABLE);
    gort__list_append(&live, &task->link);
    gort__sim_tasks.live++;
    gort__sim_offer(&task->actor, task->site, OBJECT_NONE);
    gort__sim_clock_note_progress();
    return 0;
}

int gort__threads_ensure(void) {
    return gort__current_m() ? 0 : gort__sim_refuse("what is started outside gort_sim_run");
}

int gort__spawn_inside(struct g *self, gort_fn fn, void *arg, const void *spawn_pc) {
    return !self->m
               ? gort__threads_ensure()
               : spawn(
                     gort__stack_pool(0),
                     (struct newg){
                         .fn = fn, .arg = arg, .spawn_pc = spawn_pc, .parent_id = self->origin.id},
                     PRIORITY_NORMAL);
}

/* `spawn_pc` is in calls.c, so the place of the program's call is used instead. */
int gort__spawn(gort_fn fn, void *arg, struct extras *extras, const void *spawn_pc) {
    (void)spawn_pc;
    if (!current_task()) {
        return gort__threads_ensure();
    }
    struct g *self = gort__enter();
    int error = spawn(gort__pool_for(extras),
                      (struct newg){.fn = fn,
                                    .arg = arg,
                                    .extras = extras,
                                    .spawn_pc = task_of(self)->site,
                                    .parent_id = self->origin.id},
                      gort__priority_of_flags(extras ? extras->priority_flags : 0, self->priority));
    gort__leave(self);
    return error;
}

/* ---- Discarding ---- */

/* Waiters that are found by an address all go, since the next run may use that address. Those in an
 * object that outlives the run are left as waits that have timed out, which wakers pass over. */
static void end_wait(struct g *g) {
    if (g->waitq.address) {
        struct waitq_bucket *bucket = gort__waitq_lock(g->waitq.address);
        while (gort__waitq_claim(bucket, g->waitq.address)) {
        }
        gort__waitq_unlock(bucket);
    }
    g->contested = true;
    store_relaxed(&g->claim, CLAIM_TAKEN);
}

/* Such an object still points into the stack, which is therefore not reused for a long time. */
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

void gort__sim_tasks_end(void) {
    while (live.first) {
        struct g *g = ((struct task *)live.first)->g;
        end_wait(g);
        store_relaxed(&g->state, G_DEAD);
        if (__lsan_register_root_region) {
            g->tool_state = NULL; /* its locals may be on a stack of the tool's, which must stay */
        }
        g->segments = NULL; /* kept, for the same reason as the stack */
        bury(g);
        quarantine(&g->stack);
    }
    gort__race_acquire(&live);
}

int gort__sim_tasks_begin(gort_fn test, void *arg) {
    gort__sim_tasks = (struct task_counts){0};
    size_t size = gort__options.stack_size;
    return spawn(gort__stack_pool(size > STACK_THREAD_SIZE ? size : STACK_THREAD_SIZE),
                 (struct newg){.fn = test, .arg = arg}, PRIORITY_NORMAL);
}

void gort__sim_tasks_adopt_thread(void) {
    machine.g0.m = &machine;
    store_relaxed(&machine.g, &machine.g0);
    store_relaxed(&machine.inside, true);
    machine.errno_slot = gort_errno_location();
    machine.exceptions = __cxa_get_globals ? __cxa_get_globals() : &machine.no_exceptions;
    gort__m = &machine;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_adopt(&machine);
    }
}

void gort__sim_tasks_release_thread(void) {
    gort__m = NULL;
}
