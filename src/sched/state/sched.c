/* sched.c: defines the shared state, and makes the wake-ups that were put off while its lock was
 * held. */
#include "sched/state/sched.h"

#include "os/io.h"
#include "os/poll.h"
#include "sched/state/observe.h"

struct sched gort__sched;
struct p *gort__procs[MAX_PROCS];
__attribute__((used)) THREAD_LOCAL struct m *gort__m; /* only assembly reads it */
void (*_Atomic gort__tracer)(enum trace_event event, struct p *p, const struct g *g,
                             uint64_t detail);

void gort__watcher_interrupt(void) {
    uint32_t was = atomic_exchange(&gort__sched.watcher_state, WATCHER_INTERRUPTED);
    if (was == WATCHER_ON_FUTEX) {
        gort__os_futex_wake_all(&gort__sched.watcher_state);
    } else if (was == WATCHER_IN_EPOLL) {
        gort__os_counter_add(gort__sched.watcher_fd);
    }
}

/* Whoever stores a value looks again afterwards, so a stale one cannot be the last. */
void gort__review_spinner_wanted(void) {
    struct sched *sched = &gort__sched;
    for (;;) {
        bool is_wanted = atomic_load(&sched->idle_p_count) > 0 &&
                         atomic_load(&sched->spinning_count) == 0 &&
                         !atomic_load(&sched->thread_wanted);
        if (atomic_load(&sched->spinner_wanted) == is_wanted) {
            return;
        }
        atomic_store(&sched->spinner_wanted, is_wanted);
    }
}

void gort__sched_unlock(void) {
    struct sched *sched = &gort__sched;
    struct m *m = sched->ms_to_wake;
    bool watcher = sched->wake_watcher;
    bool monitor = sched->wake_monitor;
    bool creator = sched->wake_creator;
    bool yields_cpu = sched->yields_cpu;
    sched->ms_to_wake = NULL;
    sched->yields_cpu = false;
    sched->wake_watcher = sched->wake_monitor = sched->wake_creator = false;
    gort__unlock(&sched->lock, RANK_SCHED);
    gort__review_spinner_wanted();

    gort__racy();
    /* This thread is about to sleep, but the kernel does not know that. It often queues the woken
     * one behind a busy thread for a whole tick. So that one is confined to this CPU until it
     * runs. */
    if (m && yields_cpu && load_relaxed(&m->thread_id) != 0) {
        m->on_wakers_cpu = gort__os_thread_confine(load_relaxed(&m->thread_id), &m->usual_cpus);
    }
    while (m) {
        struct m *next = m->next_to_wake;
        gort__note_wake(&m->note);
        m = next;
    }
    if (watcher) {
        gort__watcher_interrupt();
    }
    if (creator) {
        gort__note_wake(&sched->creator_note);
    }
    if (monitor) {
        gort__note_wake(&sched->monitor_note);
    }
}
