/* tasks.c: spawning, parking, waking and switching, in place of the scheduler's.
 *
 * Functions whose frames stay on the stack across a switch have gort__ in their names, which keeps
 * them out of dumps. */
#include "tasks.h"

#include <string.h>

#include "arch/unwind.h"
#include "base/race.h"
#include "files.h"
#include "order.h"
#include "sched/goroutine/park.h"
#include "sched/goroutine/spawn.h"
#include "sched/memory/reclaim.h"
#include "sched/proc/priority.h"
#include "sched/proc/watch.h"
#include "sched/state/cache.h"
#include "sched/state/start.h"
#include "stack/guard.h"
#include "stalls.h"
#include "sync/panic.h"

enum {
    /* Even a run that makes no choice at some calls does after this many in a row. */
    MOST_PASSED_OVER = 32,
    /* A panic's deferred calls free what others are using. Those would crash before it is reported.
     */
    MOST_CALLS_IN_PANIC = 1024,
    /* After this many quiet calls in a row it must be waiting for the clock, so they are steps. */
    MOST_QUIET_CALLS = 10000,
};

/* Where a goroutine stops, in relation to its latest call. */
enum phase { BEFORE_CALL, AFTER_CALL, IN_CALL };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEAK_IMPORT struct exceptions *__cxa_get_globals(void);
/* NOLINTEND(bugprone-reserved-identifier) */

struct tasks gort__sim_tasks;

static struct m machine;

static struct task *task_of(const struct g *g) {
    return (struct task *)g->stack.top - 1;
}

struct task *gort__sim_current_task(void) {
    struct g *g = gort__current_m() ? load_relaxed(&machine.g) : &machine.g0;
    return g == &machine.g0 ? NULL : task_of(g);
}

bool gort__sim_in_program(void) {
    return gort__sim_current_task() && !load_relaxed(&machine.inside) &&
           load_relaxed(&gort__sim.ended_at) == 0;
}

uint64_t gort__sim_tasks_in_state(enum g_state state) {
    uint64_t count = 0;
    FOR_EACH_TASK(task) {
        count += gort__g_state(task->g) == state;
    }
    return count;
}

struct step *gort__sim_task_step(struct task *task, const char *what, const void *site) {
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
    gort__race_release(task_of(self)); /* for whoever may crash its host */
    exchange(self, &machine.g0);
}

/* Outside the runtime, for a goroutine that has just offered itself. */
ALWAYS_INLINE void await_turn(struct task *task) {
    struct g *self = gort__enter();
    gort__g_move(self, G_RUNNING, G_RUNNABLE);
    gort__sim_end_turn(task->g);
    gort__leave(self);
}

void gort__sim_task_destroy(struct task *task) {
    gort__list_remove(&gort__sim_tasks.all, &task->link);
    gort__sim_tasks.live--;
    gort__sim_tasks.latest = gort__sim_tasks.latest == task ? NULL : gort__sim_tasks.latest;
    gort__segments_release(task->g);
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_destroy(task->g);
    }
}

void gort__sim_task_offer(struct task *task, uintptr_t object) {
    gort__sim_offer(&task->actor, task->place + IN_CALL, object);
}

static void run(struct task *task) {
    struct g *g = task->g;
    gort__sim_steps.fingerprint = gort__sim_mix(gort__sim_steps.fingerprint, g->origin.id);
    gort__sim_tasks.switches++;
    gort__sim_tasks.latest = task;
    task->calls_in_turn = 0;
    uint64_t loops_random = gort__sim.random;
    gort__sim.random = task->random;
    gort__g_move(g, G_RUNNABLE, G_RUNNING);
    exchange(&machine.g0, g);
    task->random = gort__sim.random;
    gort__sim.random = loops_random;
    task->host = gort__sim.host;
}

static void take_turn(struct actor *actor) {
    struct task *task = CONTAINER_OF(actor, struct task, actor);
    struct g *g = task->g;
    gort__sim.host = task->host;
    task->turns_in_call++;
    if (!gort__sim_stalls(task)) {
        run(task);
    }
    gort__sim_order_note_turn((struct spot){{actor->goroutine, task->calls, task->turns_in_call}});
    if (gort__g_state(g) == G_DEAD) {
        gort__sim_task_destroy(task);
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
    struct task *task = gort__sim_current_task();
    if (!task) {
        if (object != OBJECT_PRIVATE && object != OBJECT_QUIET && !gort__current_m() &&
            atomic_load(&gort__sim.running)) {
            gort__fatal("gort-sim cannot simulate another thread, and one has called %s", call);
        }
        return;
    }
    if (object != OBJECT_QUIET) {
        task->quiet_calls = 0;
    } else if (task->quiet_calls < MOST_QUIET_CALLS || !gort__sim_in_program()) {
        task->quiet_calls++;
        return;
    } else {
        object = OBJECT_PRIVATE;
    }
    task->place = gort__sim_mix(task->last_call, (uintptr_t)call);
    task->last_call = gort__sim_mix(task->function, (uintptr_t)call);
    task->calls++;
    task->turns_in_call = 0;
    task->call = call;
    task->site = site;
    note_callers(task, __builtin_frame_address(0));
    uint32_t period = gort__is_panicking(task->g)        ? MOST_CALLS_IN_PANIC
                      : gort__sim_chooses_before(object) ? 1
                                                         : MOST_PASSED_OVER;
    if (++task->calls_in_turn >= period) {
        gort__sim_offer_again(&task->actor, task->place + BEFORE_CALL, object);
        await_turn(task);
    }
    gort__sim_task_step(task, call, site);
}

/* A choice here parts a call from the plain reads and writes that follow it. The object may have
 * been freed by now, and its address reused or not, so it must play no part. */
void gort__sim_call_end(const char *call, uintptr_t object, const void *site, int64_t result) {
    (void)site;
    struct task *task = gort__sim_current_task();
    if (!task || object == OBJECT_QUIET) {
        return;
    }
    /* Errors, truth and the first cases of a select lead different ways, and sizes seldom do. */
    enum { MOST_TOLD_APART = 3 };
    task->last_call += (uint64_t)gort__earlier(result, MOST_TOLD_APART);
    struct step *step = gort__sim_step_at(&gort__sim_steps, task->step);
    if (step && step->what == call) {
        step->result = result;
    }
    if (gort__sim_chooses_after(object) && !(step && step->resumes) &&
        !gort__is_panicking(task->g)) {
        gort__sim_offer_again(&task->actor, task->place + AFTER_CALL, OBJECT_NONE);
        await_turn(task);
    }
}

void gort__sim_yield(void) {
    struct task *task = gort__sim_current_task();
    if (task) {
        gort__sim_clock_note_yield();
        gort__sim_offer_last(&task->actor, task->place + IN_CALL);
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
    gort__sim_task_step(task, task->call, task->site)->resumes = true;
}

void gort__park_slowly(struct g *self, int64_t deadline) {
    require_goroutine(self);
    if (gort__cancelled(self) && gort__wait_cancel(self)) {
        gort__ready_slowly(self, self);
    } else if (deadline != NEVER) {
        gort__timer_arm(self, &self->deadline, gort__wait_expire, deadline);
    }
    gort__switch_away(self);
}

void gort__ready_slowly(struct g *self, struct g *g) {
    if (self != &machine.g0) {
        gort__sim_clock_note_progress();
    }
    gort__timer_disarm(&g->deadline);
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    g->origin.ready_at = gort__sim.now;
    gort__sim_task_offer(task_of(g), OBJECT_NONE);
}

void gort__ready_owner(struct g *self, struct g *g) {
    gort__ready_slowly(self, g);
}

void gort__ready_all(struct g *self, struct g_list *list) {
    for (struct g *g; (g = gort__g_list_take(list));) {
        gort__ready_slowly(self, g);
    }
}

/* ---- Starting and ending ---- */

void gort__g_exit(struct g *self) {
    struct task *task = task_of(self);
    gort__release_belongings(self);
    gort__sim_task_step(task, "ends", NULL);
    gort__sim_clock_note_progress();
    gort__sim.test_returned |= self->origin.id == 1;
    gort__race_release(&gort__sim_tasks); /* so that one run comes before the next */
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
    gort__sim_task_step(task_of(self), "starts", task_of(self)->site);
    gort__leave(self);
    struct spawn_options *options = self->origin.options;
    if (options && options->begin) {
        options->begin(self, options);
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
    if (gort__stack_is_unguarded(stack) && !gort__stack_protect(stack)) {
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
                          .actor.goroutine = (uint32_t)g->origin.id,
                          .g = g,
                          .random = gort__sim_mix(~gort__sim.root, g->origin.id),
                          .function = (uintptr_t)origin.fn,
                          .place = gort__sim_mix(0, (uintptr_t)origin.fn),
                          .last_call = gort__sim_mix(1, (uintptr_t)origin.fn),
                          .host = gort__sim.host,
                          .call = "starts",
                          .site = (const char *)origin.fn + 1};
    store_relaxed(&g->sp, gort__arch_prepare(task, gort__sim_goroutine, g));
    gort__g_move(g, G_IDLE, G_RUNNABLE);
    gort__list_append(&gort__sim_tasks.all, &task->link);
    gort__sim_tasks.live++;
    gort__sim_task_offer(task, OBJECT_NONE);
    gort__sim_clock_note_progress();
    return 0;
}

int gort__threads_ensure(void) {
    return gort__current_m() || gort__sim_file_is_opening()
               ? 0
               : gort__sim_refuse("what is started outside gort_sim_run");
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
int gort__spawn(gort_fn fn, void *arg, struct spawn_options *options, const void *spawn_pc) {
    (void)spawn_pc;
    if (!gort__sim_current_task()) {
        return gort__threads_ensure();
    }
    struct g *self = gort__enter();
    int error =
        spawn(gort__pool_for(options),
              (struct newg){.fn = fn,
                            .arg = arg,
                            .options = options,
                            .spawn_pc = task_of(self)->site,
                            .parent_id = self->origin.id},
              gort__priority_of_flags(options ? options->priority_flags : 0, self->priority));
    gort__leave(self);
    return error;
}

/* ---- A run ---- */

int gort__sim_tasks_begin(gort_fn test, void *arg) {
    gort__sim_tasks = (struct tasks){0};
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
