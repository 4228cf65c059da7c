/* mstart.c: an M's record, and what its thread sets up before the main loop and undoes after. */
#include "sched/loop/mstart.h"

#include "os/memory.h"
#include "os/signal.h"
#include "sched/goroutine/signals.h"
#include "sched/keep/exceptions.h"
#include "sched/proc/retake.h"
#include "sched/proc/threads.h"
#include "sched/proc/world.h"
#include "sched/state/observe.h"

static sigset_t host_mask;

void gort__ms_start(void) {
    gort__os_process_signal_mask(&host_mask);
    sigdelset(&host_mask, gort__options.preempt_signal);
    sigdelset(&host_mask, SIGSEGV);
}

void gort__ms_stop(void) {
    for (struct m *m = atomic_exchange(&gort__sched.all_ms, NULL), *next; m; m = next) {
        next = m->next_in_all;
        gort__os_unmap(m, sizeof *m);
    }
}

struct m *gort__m_new(void) {
    struct m *m = gort__os_map(sizeof *m);
    if (!m) {
        return NULL;
    }
    m->g0.m = m;
    store_relaxed(&m->g, &m->g0);
    store_relaxed(&m->inside, true);
    store_relaxed(&m->resting, true);
    store_relaxed(&m->cpu_timer, -1);
    struct m *first = load_acquire(&gort__sched.all_ms);
    do {
        m->next_in_all = first;
        m->id = first ? first->id + 1 : 0;
    } while (!atomic_compare_exchange_weak(&gort__sched.all_ms, &first, m));
    return m;
}

void gort__m_set_up(struct m *m) {
    m->errno_slot = __errno_location();
    m->keeping.owned_locks = 0; /* the last thread of this record may have ended with some */
    gort__exceptions_set_up(m);
    if (!m->is_main) {
        m->signal_stack.ss_sp = gort__os_thread_signal_stack(&m->thread);
        gort__os_thread_name("gort");
    }
    m->signal_stack.ss_size = OS_SIGNAL_STACK_SIZE;
    sigaltstack(&m->signal_stack, &m->previous_signal_stack);
    gort__m = m;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_adopt(m);
    }
    atomic_fetch_or(&m->attention, gort__retakes_need_fences() ? M_FENCE : 0);
    atomic_store(&m->thread_id, gort__os_thread_id());
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
    gort__m_rest_end(m);
    if (!m->is_main) {
        gort__threads_arrived();
    }
}

/* The user's thread-local destructors come after this, and are a plain thread's. */
void gort__m_tear_down(struct m *m) {
    gort__os_signals_block(NULL);
    gort__signals_forget(m);
    sigaltstack(&m->previous_signal_stack, NULL);
    gort__m = NULL;
    gort__m_rest_begin(m);
}
