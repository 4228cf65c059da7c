/* signals.c: arming each thread's CPU timer, and the handler of the signal that it sends.
 *
 * The same signal also stops the world, cancels system calls and samples for the CPU profile.
 * on_signal() tells those apart, and passes on any that is the program's own. */
#include "sched/goroutine/signals.h"

#include "os/images.h"
#include "os/signal.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/interruptible.h"
#include "sched/goroutine/preempt.h"
#include "sched/policy/verdict.h"
#include "sched/proc/world.h"

/* Its address also tells our signals from the host's. */
static struct os_handler handler;
static struct os_image libc;

static bool arm(struct m *m) {
    if (!gort__os_handler_is_current(&handler)) {
        return false;
    }
    gort__lock(&m->lock, RANK_M);
    int thread_id = load_relaxed(&m->thread_id);
    int timer = load_relaxed(&m->cpu_timer);
    if (timer < 0 && thread_id != 0) {
        timer = gort__os_cpu_timer_create(thread_id, handler.signo, &handler);
        store_relaxed(&m->cpu_timer, timer);
    }
    if (timer >= 0) {
        gort__os_cpu_timer_set(timer, true);
        atomic_store(&m->timer_armed, true);
    }
    gort__unlock(&m->lock, RANK_M);
    return timer >= 0;
}

bool gort__signals_arm(struct m *m) {
    return !gort__options.async_preempt_off && arm(m);
}

/* Arming it again would start it afresh, and a thread that gets little CPU would never see it. */
bool gort__signals_arm_to_stop(struct m *m) {
    return atomic_load(&m->timer_armed) || arm(m);
}

/* Real-time signals queue up, so one is enough. Any other is dropped if its like is pending. */
bool gort__signals_send(struct m *m) {
    int thread_id = load_relaxed(&m->thread_id);
    if (thread_id == 0 || !gort__os_handler_is_current(&handler) ||
        (atomic_exchange(&m->signal_owed, true) && handler.signo >= SIGRTMIN)) {
        return true;
    }
    int error = gort__os_signal_thread(thread_id, handler.signo, &handler);
    if (error) {
        atomic_store(&m->signal_owed, false);
    }
    return error != -EAGAIN;
}

/* Whether gort__signals_send() or gort__signals_send_to() sent this signal. At RLIMIT_SIGPENDING
 * the kernel delivers one without its tag, and then we go by whether one was due. */
static bool was_sent(struct m *m, const siginfo_t *info) {
    bool tagged = info->si_code == SI_QUEUE && info->si_value.sival_ptr == &handler;
    if (!tagged && !gort__os_signal_is_blank(info)) {
        return false;
    }
    bool was_due = m && (atomic_exchange(&m->signal_owed, false) || gort__world_is_stopped());
    return tagged || was_due || gort__interruptible();
}

/* A second may have been sent just as the first arrived. */
static void expect_any_pending(struct m *m) {
    sigset_t pending;
    if (sigpending(&pending) == 0 && sigismember(&pending, handler.signo) == 1) {
        atomic_store(&m->signal_owed, true);
    }
}

bool gort__signals_send_to(int thread_id) {
    return gort__os_handler_is_current(&handler) &&
           gort__os_signal_thread(thread_id, handler.signo, &handler) == 0;
}

/* The monitor may have found the timer armed, and counted on it, just before it stopped. So the
 * requests are read afterwards, and it is armed again if one stands. */
static void disarm(struct m *m) {
    int timer = load_relaxed(&m->cpu_timer);
    if (timer >= 0) {
        atomic_store(&m->timer_armed, false);
        gort__os_cpu_timer_set(timer, false);
        unsigned attention = atomic_load(&m->attention);
        if ((attention & M_FREEZE) || (gort__must_make_way(m) && !(attention & M_ANNOUNCED) &&
                                       !gort__options.async_preempt_off)) {
            gort__os_cpu_timer_set(timer, true);
            atomic_store(&m->timer_armed, true);
        }
    }
}

void gort__signals_disarm(struct m *m) {
    if (atomic_load(&m->timer_armed)) {
        disarm(m);
    }
}

void gort__signals_forget(struct m *m) {
    gort__lock(&m->lock, RANK_M);
    store_relaxed(&m->thread_id, 0);
    atomic_store(&m->signal_owed, false);
    atomic_store(&m->timer_armed, false);
    int timer = atomic_exchange(&m->cpu_timer, -1);
    gort__unlock(&m->lock, RANK_M);
    if (timer >= 0) {
        gort__os_cpu_timer_delete(timer);
    }
}

static bool postpone_once_in_libc(struct m *m, const ucontext_t *context) {
    m->postponed_in_libc = gort__is_postponed(
        gort__os_image_holds(&libc, gort__arch_context_pc(context)), m->postponed_in_libc);
    return m->postponed_in_libc;
}

static void interrupt_goroutine(struct m *m, const ucontext_t *context, bool from_timer) {
    unsigned attention = gort__enter_past_retakes(m);
    m->context = context;
    if (!gort__world_is_stopped_by(load_relaxed(&m->g))) {
        gort__m_freeze(m);
        if (from_timer && !(attention & M_ANNOUNCED) && gort__must_make_way(m) &&
            !postpone_once_in_libc(m, context)) {
            gort__make_way_in_place(m);
        }
    }
    m->context = NULL;
    store_release(&m->inside, false);
}

void (*_Atomic gort__sampler)(const siginfo_t *info, const ucontext_t *context);

int gort__signals_number(void) {
    return gort__os_handler_is_current(&handler) ? handler.signo : 0;
}

/* These two are interruptible.h's. They are here so that a static program links that code only if
 * it makes cancellable calls. Only assembly reads the first. */
__attribute__((used)) THREAD_LOCAL struct interruptible *gort__thread_interruptible;

__attribute__((weak)) void gort__interruptible_on_signal(ucontext_t *context) {
    (void)context;
}

static void on_signal(int signo, siginfo_t *info, void *context) {
    (void)signo;
    gort__interruptible_on_signal(context);
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &gort__sampler) {
        load_acquire (&gort__sampler)(info, context);
        return;
    }
    struct m *m = gort__current_m();
    bool from_timer = info->si_code == SI_TIMER && info->si_value.sival_ptr == &handler;
    if (!from_timer && !was_sent(m, info)) {
        gort__os_handler_forward(&handler, info, context);
        return;
    }
    if (!m) {
        return;
    }
    int errno_before = *m->errno_slot; /* a tool may stand between us and the kernel */
    add_owned(&m->signals, 1);
    if (from_timer && gort__options.async_preempt_off) { /* so it was armed for a stop */
        disarm(m);
        from_timer = false;
    }
    if (!load_relaxed(&m->inside)) {
        interrupt_goroutine(m, context, from_timer);
    } else if (from_timer && gort__must_make_way(m)) {
        atomic_fetch_or(&m->attention, M_OVERDUE);
    }
    if (from_timer && (!gort__must_make_way(m) || (load_relaxed(&m->attention) & M_ANNOUNCED))) {
        disarm(m);
    }
    if (gort__os_signal_is_blank(info)) {
        expect_any_pending(m);
    }
    *m->errno_slot = errno_before;
}

void gort__signals_start(void) {
    if (handler.signo == 0) {
        libc = gort__os_libc_image();
        int signo = gort__os_signal_choose(gort__options.preempt_signal);
        if (signo != gort__options.preempt_signal) {
            gort__options.preempt_signal = signo;
        }
        gort__os_handler_install(&handler, signo, on_signal);
    }
}

void gort__signals_stop(void) {
    gort__os_handler_remove(&handler);
}
