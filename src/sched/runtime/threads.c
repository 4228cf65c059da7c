/* threads.c: the creator, a thread that makes and joins the Ms after the first.
 *
 * pthread_create takes libc's locks, which a preempted goroutine may hold. So no thread that the
 * scheduler depends on may call it. When the creator is stuck on such a lock, the holder is in
 * GLOBAL_PREEMPTED, and gets a P without any new thread. */
#include "sched/runtime/threads.h"

#include "os/memory.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"
#include "sched/loop/mstart.h"
#include "sched/loop/schedule.h"
#include "sched/monitor/monitor.h"
#include "sched/proc/idle.h"
#include "sched/runtime/runtime.h"

enum { DEFAULT_THREAD_LIMIT = 10000 };

#define RETRY_AFTER_REFUSAL (10 * MILLISECOND)
#define RETRY_JOIN MILLISECOND

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

static struct threads {
    _Atomic bool started;
    _Atomic int limit; /* 0 for the default */
    /* Under `starting`. */
    struct os_thread creator;
    bool has_m;

    /* Under sched.lock. */
    int m_count;     /* those that have not decided to end, M0 and one on its way included */
    bool m_on_way;   /* created, and not yet idle */
    struct m *ended; /* their threads are yet to be joined */

    /* The creator's, and before it exists under `starting`. */
    struct os_thread monitor;
    struct m *unjoined, *vacant;
    bool warned;
} threads;

static int thread_limit(void) {
    int limit = load_relaxed(&threads.limit);
    return limit > 0 ? limit : DEFAULT_THREAD_LIMIT;
}

static bool has_idle_m_locked(void) {
    return gort__sched.idle_ms.first || (gort__sched.watcher && !gort__sched.watcher->next_p);
}

void gort__threads_want_spare_locked(void) {
    if (!gort__sched.spare_wanted && !has_idle_m_locked()) {
        gort__sched.spare_wanted = true;
        gort__sched.wake_creator = true;
    }
}

void gort__threads_anticipate_locked(void) {
    if (threads.m_count > gort__proc_count() &&
        atomic_load(&gort__sched.thread_count) < thread_limit()) {
        gort__threads_want_spare_locked();
    }
}

void gort__threads_arrived(void) {
    gort__sched_lock();
    threads.m_on_way = false;
    gort__sched.spare_wanted = false;
    gort__sched_unlock();
}

void gort__threads_lose_locked(void) {
    threads.m_count--;
    gort__sched.wake_creator = true; /* it may have refused another M because there was this one */
}

bool gort__threads_retire_locked(const struct m *m) {
    bool retires = !m->is_main && has_idle_m_locked();
    threads.m_count -= retires;
    return retires;
}

static void *run_m(void *arg) {
    struct m *m = arg;
    gort__schedule(m);
    gort__runtime_hold_until_joined();
    gort__sched_lock();
    m->next_ended = threads.ended;
    threads.ended = m;
    gort__sched.wake_creator = true;
    gort__sched_unlock();
    return NULL;
}

/* ---- The creator ---- */

static bool start_thread(struct os_thread *thread, void *(*fn)(void *arg), void *arg) {
    atomic_fetch_add(&gort__sched.thread_count, 1);
    if (gort__os_thread_start(thread, fn, arg, 0) != 0) {
        atomic_fetch_sub(&gort__sched.thread_count, 1);
        return false;
    }
    return true;
}

static void warn_once(const char *why) {
    if (!threads.warned) {
        threads.warned = true;
        gort__warn("%s; going on with %d threads, so some goroutines may have to wait", why,
                   atomic_load(&gort__sched.thread_count));
    }
}

static void keep_vacant(struct m *m) {
    m->next_ended = threads.vacant;
    threads.vacant = m;
}

static void count_m_on_way(bool on_way) {
    gort__sched_lock();
    threads.m_on_way = on_way;
    threads.m_count += on_way ? 1 : -1;
    gort__sched_unlock();
}

static bool create_m(void) {
    struct m *m = threads.vacant ? threads.vacant : gort__m_new();
    if (!m) {
        return false;
    }
    threads.vacant = threads.vacant ? m->next_ended : NULL;
    count_m_on_way(true);
    if (!start_thread(&m->thread, run_m, m)) {
        count_m_on_way(false);
        keep_vacant(m);
        return false;
    }
    return true;
}

/* Returns false if the OS refused. The limit never stands in the way of the only M. */
static bool supply_m(void) {
    gort__sched_lock();
    gort__sched.spare_wanted &= threads.m_on_way || !has_idle_m_locked();
    bool wanted = gort__sched.spare_wanted && !threads.m_on_way;
    bool allowed = atomic_load(&gort__sched.thread_count) < thread_limit() || threads.m_count == 0;
    gort__sched_unlock();
    if (wanted && !allowed) {
        warn_once("reached the limit set by gort_set_max_threads");
    }
    return !wanted || !allowed || create_m();
}

/* Never waits, since an ending thread may be in a destructor that needs another to be created. */
static void join_ended(void) {
    gort__sched_lock();
    struct m *lists[] = {threads.ended, threads.unjoined};
    threads.ended = threads.unjoined = NULL;
    gort__sched_unlock();
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct m *m = lists[i], *next; m; m = next) {
            next = m->next_ended;
            if (gort__os_thread_try_join(&m->thread)) {
                atomic_fetch_sub(&gort__sched.thread_count, 1);
                keep_vacant(m);
            } else {
                m->next_ended = threads.unjoined;
                threads.unjoined = m;
            }
        }
    }
}

static bool ensure_monitor(void) {
    return threads.monitor.mapping || start_thread(&threads.monitor, gort__monitor, NULL);
}

static void *run_creator(void *unused) {
    gort__os_thread_name("gort-creator");
    while (!atomic_load(&gort__sched.exiting)) {
        join_ended();
        bool refused = !ensure_monitor() || !supply_m();
        if (refused) {
            warn_once("the system refuses another thread");
        }
        int64_t pause = threads.unjoined ? RETRY_JOIN : RETRY_AFTER_REFUSAL;
        gort__note_sleep(&gort__sched.creator_note,
                         refused || threads.unjoined ? gort__os_now() + pause : NEVER);
    }
    return unused;
}

/* ---- Starting and stopping ---- */

/* An M, the monitor and the creator keep every promise but parallelism. gort_main is an M, and
 * would go on in any case, so it leaves the monitor to the creator. A failure leaves the rest for
 * the next try. */
static bool start_first_threads(void) {
    if (!threads.has_m) {
        gort__ms_start();
        gort__signals_start();
    }
    threads.has_m = threads.has_m || gort__sched.under_main || create_m();
    return threads.has_m && (gort__sched.under_main || ensure_monitor()) &&
           start_thread(&threads.creator, run_creator, NULL);
}

int gort__threads_ensure(void) {
    if (likely(load_acquire(&threads.started))) {
        return 0;
    }
    gort__runtime_hold();
    pthread_mutex_lock(&starting);
    if (!load_relaxed(&threads.started)) {
        store_release(&threads.started, start_first_threads());
    }
    bool started = load_relaxed(&threads.started);
    pthread_mutex_unlock(&starting);
    gort__runtime_let_go();
    return started ? 0 : -EAGAIN;
}

struct m *gort__threads_adopt_main(void) {
    size_t guard = gort__os_page_size();
    char *signal_stack = gort__os_map(guard + OS_SIGNAL_STACK_SIZE);
    struct m *m = signal_stack && gort__os_protect(signal_stack, guard) ? gort__m_new() : NULL;
    if (m) {
        m->is_main = true;
        m->signal_stack.ss_sp = signal_stack + guard;
        gort__sched_lock();
        threads.m_count++;
        gort__sched_unlock();
    }
    return m;
}

static void tell_all_to_exit(void) {
    gort__sched_lock();
    atomic_store(&gort__sched.exiting, true);
    for (struct link *link; (link = gort__list_take_first(&gort__sched.idle_ms));) {
        struct m *m = CONTAINER_OF(link, struct m, idle_link);
        m->listed = false;
        gort__m_give_p_locked(m, NULL);
    }
    gort__sched.wake_watcher = gort__sched.wake_monitor = gort__sched.wake_creator = true;
    gort__sched_unlock();
}

static void join(struct os_thread *thread) {
    if (thread->mapping) {
        gort__os_thread_join(thread);
    }
}

void gort__threads_stop(void) {
    tell_all_to_exit();
    join(&threads.creator);
    join(&threads.monitor);
    FOR_EACH_M(m) {
        join(&m->thread);
    }
    gort__signals_stop();
    gort__ms_stop();
    threads = (struct threads){0};
}

int gort_set_max_threads(int n) {
    if (n < 1) {
        return -EINVAL;
    }
    struct g *self = gort__enter();
    int old = atomic_exchange(&threads.limit, n);
    gort__note_wake(&gort__sched.creator_note);
    gort__leave(self);
    return old > 0 ? old : DEFAULT_THREAD_LIMIT;
}
