/* crew.c: recruiting workers, and stopping them. */
#include "parallel/crew.h"

#include <stdlib.h>
#include <string.h>

#include "parallel/task.h"
#include "sched/goroutine/park.h"
#include "sched/policy/parallel.h"
#include "sync/waitgroup.h"

enum { LINE = 64, MOST_RECRUITS = 2 };

struct recruit {
    gort_task task;
    struct crew *crew;
    size_t number;
};

/* One worker's time in a crew. */
struct shift {
    struct crew *crew;
    bool is_complete;
    size_t count;
    struct recruit recruits[MOST_RECRUITS];
};

void *gort__alloc_lines(size_t size) {
    return size <= SIZE_MAX - LINE ? aligned_alloc(LINE, (size + LINE) / LINE * LINE) : NULL;
}

/* ---- Stopping ---- */

static void close_crew(struct crew *crew) {
    if (!load_relaxed(&crew->is_closed) && !atomic_exchange(&crew->is_closed, true)) {
        gort_waitgroup_done(&crew->open);
    }
}

void gort__crew_note(struct crew *crew, int result) {
    int none = 0;
    if (result != 0 && atomic_compare_exchange_strong(&crew->failure, &none, result)) {
        gort_ctx_cancel(crew->ctx);
    }
}

bool gort__crew_goes_on(struct crew *crew) {
    if (gort__cancelled(gort__self())) {
        gort__crew_note(crew, -ECANCELED);
    }
    return atomic_load(&crew->failure) == 0;
}

static void end_shift(void *arg) {
    struct shift *shift = arg;
    gort__crew_note(shift->crew, shift->is_complete ? 0 : -ECANCELED);
    close_crew(shift->crew);
}

static void dismiss(struct shift *shift) {
    while (shift->count > 0) {
        gort__task_withdraw(&shift->recruits[--shift->count].task);
    }
}

/* ---- Working ---- */

static void enlist(void *arg);

static void work_shift(struct crew *crew, struct worker *self, size_t number) {
    self->g = gort__self();
    self->older = load_relaxed(&crew->workers);
    /* Release: hands the record to whoever walks the list. */
    while (!atomic_compare_exchange_weak(&crew->workers, &self->older, self)) {
    }
    atomic_fetch_add_explicit(&crew->size, 1, memory_order_relaxed);

    /* A C++ exception may pass through. */
    __attribute__((cleanup(dismiss))) struct shift shift = {.crew = crew};
    size_t first;
    size_t wanted = gort__recruits_of(number, crew->procs, crew->most, &first);
    for (; shift.count < wanted; shift.count++) {
        struct recruit *recruit = &shift.recruits[shift.count];
        *recruit = (struct recruit){.crew = crew, .number = first + shift.count};
        if (!gort__task_offer(&recruit->task, enlist, recruit, crew->site)) {
            break;
        }
    }
    {
        GORT_DEFER(end_shift, &shift); /* before a panic joins the recruits */
        crew->work(crew, self);
        shift.is_complete = true;
    }
    dismiss(&shift);
}

/* One that waits for a task is computing by way of its helpers. The answer is only a hint. */
static bool is_computing(const struct g *g) {
    enum g_state state = gort__g_state(g);
    return state == G_WAITING ? load_relaxed(&g->reason) == WAIT_TASK : state != G_SYSCALL;
}

static void await_vacancy(struct crew *crew) {
    for (int64_t wait = FIRST_SPARE_WAIT; !atomic_load(&crew->is_closed);
         wait = gort__earlier(2 * wait, LONGEST_SPARE_WAIT)) {
        size_t computing = 0;
        for (const struct worker *other = load_acquire(&crew->workers);
             other && gort__spare_may_work(computing, crew->procs); other = other->older) {
            computing += is_computing(other->g);
        }
        if (gort__spare_may_work(computing, crew->procs)) {
            return;
        }
        gort__waitgroup_wait(&crew->open, WAIT_TASK, gort__os_now() + wait);
    }
}

static void enlist(void *arg) {
    const struct recruit *recruit = arg;
    struct crew *crew = recruit->crew;
    if (recruit->number >= crew->procs) {
        await_vacancy(crew);
    }
    struct worker *self =
        atomic_load(&crew->is_closed) ? NULL : gort__alloc_lines(crew->record_size);
    if (self) {
        work_shift(crew, memset(self, 0, crew->record_size), recruit->number);
    }
}

int gort__crew_run(struct crew *crew, struct worker *own) {
    gort_waitgroup_add(&crew->open, 1);
    work_shift(crew, own, 0);
    return atomic_load(&crew->failure);
}

void gort__crew_free(struct crew *crew) {
    for (struct worker *worker = load_relaxed(&crew->workers); worker && worker->older;) {
        struct worker *older = worker->older;
        free(worker);
        worker = older;
    }
}
