/* team.c: starting workers, and stopping them. */
#include "parallel/team.h"

#include <stdlib.h>
#include <string.h>

#include "parallel/task.h"
#include "sched/goroutine/park.h"
#include "sched/policy/parallel.h"
#include "sync/waitgroup.h"

enum { LINE = 64, MOST_CHILDREN = 2 };

struct child {
    gort_task task;
    struct team *team;
    size_t number;
};

/* One worker's time in a team. */
struct run {
    struct team *team;
    bool is_complete;
    size_t count;
    struct child children[MOST_CHILDREN];
};

void *gort__alloc_lines(size_t size) {
    return size <= SIZE_MAX - LINE ? aligned_alloc(LINE, (size + LINE) / LINE * LINE) : NULL;
}

/* ---- Stopping ---- */

static void close_team(struct team *team) {
    if (!load_relaxed(&team->is_closed) && !atomic_exchange(&team->is_closed, true)) {
        gort_waitgroup_done(&team->open);
    }
}

void gort__team_note(struct team *team, int result) {
    int none = 0;
    if (result != 0 && atomic_compare_exchange_strong(&team->failure, &none, result)) {
        gort_ctx_cancel(team->ctx);
    }
}

bool gort__team_goes_on(struct team *team) {
    if (gort__cancelled(gort__self())) {
        gort__team_note(team, -ECANCELED);
    }
    return atomic_load(&team->failure) == 0;
}

static void end_run(void *arg) {
    struct run *run = arg;
    gort__team_note(run->team, run->is_complete ? 0 : -ECANCELED);
    close_team(run->team);
}

static void withdraw_children(struct run *run) {
    while (run->count > 0) {
        gort__task_withdraw(&run->children[--run->count].task);
    }
}

/* ---- Working ---- */

static void start_child(void *arg);

static void run_worker(struct team *team, struct worker *self, size_t number) {
    self->g = gort__self();
    self->older = load_relaxed(&team->workers);
    /* Release: hands the record to whoever walks the list. */
    while (!atomic_compare_exchange_weak(&team->workers, &self->older, self)) {
    }
    atomic_fetch_add_explicit(&team->size, 1, memory_order_relaxed);

    /* A C++ exception may pass through. */
    __attribute__((cleanup(withdraw_children))) struct run run = {.team = team};
    size_t first;
    size_t wanted = gort__child_workers_of(number, team->procs, team->most, &first);
    for (; run.count < wanted; run.count++) {
        struct child *child = &run.children[run.count];
        *child = (struct child){.team = team, .number = first + run.count};
        if (!gort__task_offer(&child->task, start_child, child, team->site)) {
            break;
        }
    }
    {
        GORT_DEFER(end_run, &run); /* before a panic joins the children */
        team->work(team, self);
        run.is_complete = true;
    }
    withdraw_children(&run);
}

/* One that waits for a task is computing by way of its helpers. The answer is only a hint. */
static bool is_computing(const struct g *g) {
    enum g_state state = gort__g_state(g);
    return state == G_WAITING ? load_relaxed(&g->reason) == WAIT_TASK : state != G_SYSCALL;
}

static void await_vacancy(struct team *team) {
    for (int64_t wait = FIRST_EXTRA_WAIT; !atomic_load(&team->is_closed);
         wait = gort__earlier(2 * wait, LONGEST_EXTRA_WAIT)) {
        size_t computing = 0;
        for (const struct worker *other = load_acquire(&team->workers);
             other && gort__extra_worker_may_start(computing, team->procs); other = other->older) {
            computing += is_computing(other->g);
        }
        if (gort__extra_worker_may_start(computing, team->procs)) {
            return;
        }
        gort__waitgroup_wait(&team->open, WAIT_TASK, gort__os_now() + wait);
    }
}

static void start_child(void *arg) {
    const struct child *child = arg;
    struct team *team = child->team;
    if (child->number >= team->procs) {
        await_vacancy(team);
    }
    struct worker *self =
        atomic_load(&team->is_closed) ? NULL : gort__alloc_lines(team->record_size);
    if (self) {
        run_worker(team, memset(self, 0, team->record_size), child->number);
    }
}

int gort__team_run(struct team *team, struct worker *own) {
    gort_waitgroup_add(&team->open, 1);
    run_worker(team, own, 0);
    return atomic_load(&team->failure);
}

void gort__team_free(struct team *team) {
    for (struct worker *worker = load_relaxed(&team->workers); worker && worker->older;) {
        struct worker *older = worker->older;
        free(worker);
        worker = older;
    }
}
