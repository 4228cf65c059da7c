/* task.c: gort_task_fork and gort_task_join, and what becomes of tasks when their forker changes
 * its environment, panics or ends. forks.h has the deque, and helper.h says who else takes from it.
 */
#include "parallel/task.h"

#include "arch/callers.h"
#include "base/race.h"
#include "parallel/helper.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/forker.h"
#include "sync/departure.h"
#include "sync/panic.h"

static const struct forker_hooks hooks;

static struct slot *newest_of(const struct forks *forks) {
    size_t tail = forks ? load_relaxed(&forks->tail) : 0;
    return tail > 0 ? &forks->slots[tail - 1] : NULL;
}

/* Reaching the deque by way of the G would make a fork a fifth slower. A switch forgets this. */
static void remember(const struct g *self, struct forks *forks) {
    if (gort__p_of(self)) {
        self->m->forks = forks;
    }
}

/* ---- Settings ---- */

/* Frees those that no task has, apart from the forker's own. */
static void drop_envs(struct forks *forks) {
    while (forks->has_changed && forks->env &&
           forks->env->first_task >= load_relaxed(&forks->tail)) {
        struct fork_env *unused = forks->env;
        forks->env = unused->older;
        gort__fork_env_free(unused);
    }
}

static bool record_env(struct forks *forks, const struct g *self) {
    size_t tail = load_relaxed(&forks->tail);
    if (forks->has_changed && !(forks->env && gort__fork_env_is_own(forks->env, self))) {
        struct fork_env *env = gort__fork_env_new(self);
        if (!env) {
            return false;
        }
        env->older = forks->env;
        env->first_task = tail;
        forks->env = env;
    }
    forks->has_changed = false;
    return true;
}

/* With every task shared, each of their joins takes the slow way, which compares environments. */
static void changed(struct g *self) {
    struct forks *forks = gort__forks_of(self);
    if (forks && !forks->has_changed) {
        forks->has_changed = true;
        gort__forks_lock(forks);
        gort__forks_share_locked(forks, true);
        gort__forks_unlock(forks, self);
        drop_envs(forks);
    }
}

/* ---- Forking ---- */

ALWAYS_INLINE void fill(struct slot *slot, gort_task *task, struct call call,
                        const struct g *self) {
    task->opaque[0] = (uintptr_t)call.arg; /* where a collector will find it */
    slot->call = call;
    slot->task = task;
    slot->defers = self->defers;
    slot->unwinding = self->unwinding;
}

/* Under the lock, which it gives up. A helper of a lower priority is not to be counted on. */
static void offer_newest(struct forks *forks, struct g *self, const void *site) {
    bool is_only = load_relaxed(&forks->head) + 1 == load_relaxed(&forks->tail);
    if (self->priority > forks->urgency) {
        forks->has_helper = false;
    }
    if (self->priority > forks->urgency || is_only) {
        forks->urgency = self->priority;
    }
    add_owned(&forks->offers, 1);
    forks->site = site;
    gort__forks_share_locked(forks, false);
    gort__unlock_and_offer(forks, self);
}

static struct forks *ensure_forks(struct g *self) {
    if (!gort__forks_of(self) && gort__locals_ensure(self) == 0) {
        if (!load_relaxed(&gort__forker_hooks)) {
            store_relaxed(&gort__forker_hooks, &hooks);
        }
        self->locals->forks = gort__forks_new();
    }
    return gort__forks_of(self);
}

bool gort__task_offer(gort_task *task, gort_fn fn, void *arg, const void *site) {
    struct g *self = gort__self();
    struct forks *forks = ensure_forks(self);
    if (!forks || !gort__forks_make_room(forks) || !record_env(forks, self)) {
        return false;
    }
    remember(self, forks);
    gort__race_release(task);
    gort__forks_lock(forks);
    self->private_stack = false; /* tasks use their forker's locals */
    size_t tail = load_relaxed(&forks->tail);
    fill(&forks->slots[tail], task, (struct call){fn, arg, forks->env}, self);
    store_relaxed(&forks->tail, tail + 1);
    offer_newest(forks, self, site);
    return true;
}

/* Marks a task that is in no deque, since there was no memory for it. */
static uint64_t mark_of_done(const gort_task *task) {
    return ~(uint64_t)(uintptr_t)task;
}

/* These are reached by tail calls where those are made, and so have the fork's return address.
 * Reading it in gort_task_fork would cost every fork a frame. */
static NOINLINE void fork_slowly(gort_task *task, gort_fn fn, void *arg) {
    if (!fn) {
        gort_panic("gort_task_fork: the function is NULL");
    }
    int errno_before = errno;
    bool is_queued = gort__task_offer(task, fn, arg, __builtin_return_address(0));
    errno = errno_before;
    if (!is_queued) {
        task->opaque[0] = mark_of_done(task);
        fn(arg);
    }
}

static NOINLINE void finish_fork(struct forks *forks) {
    offer_newest(forks, gort__forks_lock(forks), __builtin_return_address(0));
}

ALWAYS_INLINE void fork_as(struct g *self, struct forks *forks, gort_task *task, gort_fn fn,
                           void *arg) {
    size_t tail = likely(forks) ? load_relaxed(&forks->tail) : 0;
    if (unlikely(!forks || tail >= load_relaxed(&forks->limit) || !fn)) {
        fork_slowly(task, fn, arg);
        return;
    }
    fill(&forks->slots[tail], task, (struct call){fn, arg, forks->env}, self);
    if (!gort__forks_add(forks, tail)) {
        finish_fork(forks);
    }
}

static NOINLINE void fork_as_guest(gort_task *task, gort_fn fn, void *arg) {
    struct g *self = gort__guest();
    fork_as(self, gort__forks_of(self), task, fn, arg);
}

void gort_task_fork(gort_task *task, gort_fn fn, void *arg) {
    struct m *m = gort__current_m();
    if (likely(m)) {
        fork_as(load_relaxed(&m->g), m->forks, task, fn, arg);
    } else {
        fork_as_guest(task, fn, arg);
    }
}

/* ---- Joining ---- */

ALWAYS_INLINE bool has_room(const struct forks *forks) {
    uintptr_t sp;
    GORT_ARCH_READ_SP(sp);
    return sp - forks->floor <= forks->span;
}

/* A task has at least half of a goroutine's stack, however deep in a tree it is. */
static NOINLINE void call_with_room(struct forks *forks, gort_fn fn, void *arg) {
    struct g *self = gort__enter();
    size_t room = gort__stack_pool_limit(gort__default_pool(POOL_ORDINARY)) / 2;
    gort__leave(self);
    const struct stack *stack = gort__segment_holding(self, __builtin_frame_address(0));
    uintptr_t floor = stack ? (uintptr_t)gort__stack_bottom(stack) + room : 0;
    if (stack && floor < (uintptr_t)stack->top) {
        forks->floor = floor;
        forks->span = (uintptr_t)stack->top - floor;
    }
    if (has_room(forks) || gort_grow_stack(room, fn, arg) < 0) {
        fn(arg);
    }
}

static NORETURN void pass_on(enum way_out way_out, struct task_panic *panic) {
    if (way_out == OUT_BY_EXIT) {
        gort_exit();
    }
    char text[PANIC_MESSAGE_SIZE];
    gort__format(text, sizeof text, "%s", panic->message);
    gort_waitgroup_done(&panic->unread);
    gort_panic("%s", text);
}

static void lower_to(_Atomic size_t *index, size_t most) {
    if (load_relaxed(index) > most) {
        store_relaxed(index, most);
    }
}

/* Under the lock, which it gives up. */
static void remove_newest(struct forks *forks, struct g *self, size_t place) {
    store_relaxed(&forks->tail, place);
    lower_to(&forks->split, place);
    lower_to(&forks->head, place);
    forks->has_changed |= forks->env->first_task > place;
    gort__forks_share_locked(forks, false);
    gort__forks_unlock(forks, self);
    drop_envs(forks);
    gort__forks_shrink(forks);
}

/* Under the lock, which it keeps if it returns true. The joiner cannot make a call that was forked
 * under another environment, unless there is nobody else to. */
static bool claim(struct forks *forks, struct g *self, size_t place, bool in_any_env) {
    struct slot *slot = &forks->slots[place];
    if (load_relaxed(&forks->head) > place) {
        gort__forks_unlock(forks, self);
        return false;
    }
    if (in_any_env || (!forks->has_changed && slot->call.env == forks->env) ||
        gort__fork_env_is_own(slot->call.env, self)) {
        return true;
    }
    store_relaxed(&slot->outcome.is_known, false);
    gort__forks_share_locked(forks, true);
    if (gort__unlock_and_offer(forks, self)) {
        return false;
    }
    gort__forks_lock(forks);
    return claim(forks, self, place, true);
}

/* Removes the newest task, which is at `place`. Returns true if its call is for the caller to make,
 * and otherwise once a helper has made it. */
static bool take_back(struct forks *forks, size_t place, bool in_any_env) {
    struct g *self = gort__forks_lock(forks);
    store_relaxed(&forks->tail, place + 1);
    if (claim(forks, self, place, in_any_env)) {
        remove_newest(forks, self, place);
        return true;
    }
    gort__await_newest(forks);
    const struct slot *slot = &forks->slots[place];
    gort__race_acquire(slot->task);
    enum way_out way_out = slot->outcome.way_out;
    struct task_panic *panic = slot->outcome.panic;
    remove_newest(forks, gort__forks_lock(forks), place);
    if (way_out != OUT_BY_RETURN) {
        pass_on(way_out, panic);
    }
    return false;
}

static NOINLINE void join_under_lock(struct forks *forks, size_t place) {
    struct call call = forks->slots[place].call;
    if (!take_back(forks, place, false)) {
        return;
    }
    if (has_room(forks)) {
        call.fn(call.arg);
    } else {
        call_with_room(forks, call.fn, call.arg);
    }
}

/* A panic joins the tasks of a frame before that frame's clean-ups can. */
static bool is_to_be_joined(const struct g *self, const gort_task *task) {
    const struct slot *newest = newest_of(gort__forks_of(self));
    if (newest && newest->task == task) {
        return true;
    }
    if (!gort__departure_of(self->unwinding) && task->opaque[0] != mark_of_done(task)) {
        gort_panic("gort_task_join: %s",
                   newest ? "a task that was forked later has not been joined"
                          : "the caller has not forked this task, or has joined it already");
    }
    return false;
}

static NOINLINE void join_slowly(gort_task *task) {
    gort__checkpoint();
    struct g *self = gort__self();
    if (is_to_be_joined(self, task)) {
        struct forks *forks = gort__forks_of(self);
        remember(self, forks);
        join_under_lock(forks, load_relaxed(&forks->tail) - 1);
    }
}

ALWAYS_INLINE void join_in(struct forks *forks, gort_task *task) {
    size_t tail = likely(forks) ? load_relaxed(&forks->tail) : 0;
    if (unlikely(tail == 0 || forks->slots[tail - 1].task != task || !has_room(forks))) {
        join_slowly(task);
        return;
    }
    const struct call *call = &forks->slots[tail - 1].call;
    if (gort__forks_remove(forks, tail - 1)) {
        call->fn(call->arg);
    } else {
        join_under_lock(forks, tail - 1);
    }
}

static NOINLINE void join_as_guest(gort_task *task) {
    join_in(gort__forks_of(gort__guest()), task);
}

void gort_task_join(gort_task *task) {
    struct m *m = gort__current_m();
    if (unlikely(!m)) {
        join_as_guest(task);
    } else if (unlikely(load_relaxed(&m->attention) & (M_PREEMPT | M_NO_P))) {
        join_slowly(task);
    } else {
        join_in(m->forks, task);
    }
}

void gort__task_withdraw(gort_task *task) {
    struct g *self = gort__self();
    if (is_to_be_joined(self, task)) {
        struct forks *forks = gort__forks_of(self);
        take_back(forks, load_relaxed(&forks->tail) - 1, true);
    }
}

/* ---- Leaving a frame without joining ---- */

static bool is_outside(const struct unwinding *record, const struct unwinding *goal) {
    while (goal && goal->outer != record) {
        goal = goal->outer;
    }
    return goal != NULL;
}

static bool is_older(const gort_defer *call, const gort_defer *than) {
    while (than && than->previous != call) {
        than = than->previous;
    }
    return than != NULL;
}

static void join_newest(void *forks) {
    join_under_lock(forks, load_relaxed(&((struct forks *)forks)->tail) - 1);
}

/* A task is joined where a call deferred at its fork would be made. So it ends before whatever it
 * may be using is freed, and after whatever it may be waiting for is unlocked or closed. */
static void departing(struct g *self, const struct unwinding *goal, const gort_defer *last) {
    struct forks *forks = gort__forks_of(self);
    for (const struct slot *slot; (slot = newest_of(forks));) {
        bool is_of_clean_up =
            gort__departure_of(self->unwinding) && slot->unwinding == self->unwinding;
        if (is_of_clean_up || is_outside(slot->unwinding, goal) ||
            (self->defers != last && is_older(slot->defers, self->defers))) {
            return;
        }
        gort__call_stopping(OUT_BY_PANIC | OUT_BY_EXIT, join_newest, forks, NULL);
    }
}

static void ending(struct g *self) {
    gort__require_joined(self, "a goroutine or thread has ended without joining a task");
}

static void forget(struct forks *forks) {
    struct m *m = gort__current_m();
    if (m) {
        m->forks = NULL;
    }
    store_relaxed(&forks->tail, 0);
    forks->has_changed = true;
    drop_envs(forks);
    gort__forks_release(forks);
}

static const struct forker_hooks hooks = {changed, departing, ending, forget};
