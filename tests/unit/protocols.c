/* Steps of the scheduler's protocols whose absence no use of the public calls would show soon. The
 * Spin models argue for them; these tie the argument to the C. */
#include "go.h"

#include <unistd.h>

#undef COUNT_OF
#include "sched/goroutine/enter.h"
#include "sched/goroutine/spawn.h"
#include "sched/proc/idle.h"
#include "sched/proc/retake.h"
#include "sched/proc/world.h"
#include "sched/state/held_locks.h"

static atomic_int step;

static void await_step(int wanted) {
    while (atomic_load(&step) < wanted) {
        usleep(100);
    }
}

/* ---- The last look ---- */

static void run_until_told(void *unused) {
    (void)unused;
    for (step = 1; step < 2;) {
    }
}

static void note_run(void *unused) {
    (void)unused;
    step = 3;
}

/* The M has found nothing, and waits for the lock in order to give up its P. So the spawn sees no
 * idle P and wakes nobody. The monitor, which would notice in the end, is held back. */
TEST_PLAIN(work_that_comes_as_a_p_goes_idle_is_not_missed, "procs=1", "native") {
    CHECK_EQ(gort_go(run_until_told, NULL), 0);
    await_step(1);
    while (!gort__world_try_acquire()) {
    }
    struct g *self = gort__enter();
    gort__sched_lock();
    uint64_t ticks = load_relaxed(&gort__procs[0]->ticks);
    step = 2;
    while (load_relaxed(&gort__procs[0]->ticks) == ticks) {
        usleep(100);
    }
    usleep(20000);
    CHECK_EQ(gort__spawn_inside(self, note_run, NULL, NULL), 0);
    gort__sched_unlock();
    gort__leave(self);
    await_step(3);
    gort__world_release();
}

/* ---- Two that need a fence ---- */

/* Each side writes this first. A store that waits for its line holds back the stores after it, but
 * not the loads, which is the reordering that a fence forbids. */
static struct { OWN_CACHE_LINE _Atomic int word; } contended;

static void enter_again_and_again(void *unused) {
    (void)unused;
    for (step = 1; step < 2; gort_checkpoint()) {
        store_relaxed(&contended.word, 1);
        struct g *self = gort__enter_as(ENTRY_QUIET);
        struct p *p = gort__p_of(self);
        for (int i = 0; i < 8; i++) {
            gort__arch_pause();
            CHECK(gort__p_of(self) == p);
        }
        gort__leave(self);
        for (int i = 0; i < 4; i++) {
            gort__arch_pause();
        }
    }
}

TEST_PLAIN(a_p_is_never_taken_from_inside_the_runtime, "procs=1", "native") {
    gort_waitgroup wg = {0};
    spawn(&wg, enter_again_and_again, NULL);
    await_step(1);
    struct p *p = gort__procs[0];
    int taken = 0;
    for (gort_time start = gort_now(); gort_since(start) < 300 * GORT_MILLISECOND || taken == 0;) {
        if (load_relaxed(&p->m) && gort__world_try_acquire()) {
            store_relaxed(&contended.word, 2);
            struct retake retake = {
                .p = p, .switches = load_relaxed(&p->switches), .action = ACTION_TAKE};
            gort__retake(&retake, 1);
            if (retake.from) {
                gort__p_hand_off(p);
                taken++;
            }
            gort__world_release();
        }
    }
    step = 2;
    gort_waitgroup_wait(&wg);
}

static struct newq deque;

static void *steal_until_told(void *stolen) {
    for (step = 1; step < 2;) {
        struct newg taken;
        store_relaxed(&contended.word, 2);
        *(uint64_t *)stolen += gort__newq_grab(&deque, &taken, 1, true);
    }
    return NULL;
}

TEST_PLAIN(the_last_newg_goes_to_the_owner_or_a_thief_but_not_both, "procs=1", "native") {
    enum { PUSHES = 1000000 };
    uint64_t stolen = 0;
    uint64_t popped = 0;
    pthread_t thief = thread_start(steal_until_told, &stolen);
    await_step(1);
    for (int i = 0; i < PUSHES; i++) {
        gort__newq_push(&deque, &(struct newg){0});
        for (int wait = i % 4; wait > 0; wait--) {
            gort__arch_pause();
        }
        store_relaxed(&contended.word, 1);
        popped += gort__newq_pop(&deque) != NULL;
    }
    step = 2;
    thread_join(thief);
    CHECK_EQ(stolen + popped, PUSHES);
}

/* ---- The note of held locks ---- */

/* There are enough mutexes for some to have any hash that the semaphore may have. */
TEST(releasing_anothers_unit_does_not_erase_the_note_of_a_mutex, "procs=1") {
    static gort_mutex mutexes[8 * LOCK_CLASSES];
    gort_sema *units = gort_sema_new(COUNT_OF(mutexes));
    struct held_locks *held = &gort__self()->held_locks;
    CHECK_EQ(gort_sema_acquire(units, COUNT_OF(mutexes), GORT_FOREVER), 0);
    *held = (struct held_locks){0}; /* as if another goroutine had taken them */
    for (size_t i = 0; i < COUNT_OF(mutexes); i++) {
        gort_mutex_lock(&mutexes[i]);
        gort_sema_release(units, 1);
        CHECK(gort__holds_locks(held));
        gort_mutex_unlock(&mutexes[i]);
        CHECK(!gort__holds_locks(held));
    }
    gort_sema_free(units);
}
