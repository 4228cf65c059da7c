/* creator.c: the creator, a thread that makes and joins the Ms after the first.
 *
 * pthread_create takes libc's locks, which a preempted goroutine may hold. So no thread that the
 * scheduler depends on may call it. When the creator is stuck on such a lock, the holder is in
 * LANE_PREEMPTED, and gets a P without any new thread. */
#include "sched/runtime/creator.h"

#include "os/images.h"
#include "os/memory.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/signals.h"
#include "sched/loop/mstart.h"
#include "sched/loop/schedule.h"
#include "sched/monitor/monitor.h"
#include "sched/proc/idle.h"
#include "sched/proc/threads.h"

#define RETRY_AFTER_REFUSAL (10 * MILLISECOND)
#define RETRY_JOIN MILLISECOND

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

static struct creator {
    _Atomic bool started;
    /* Under `starting`. */
    struct os_thread thread;
    bool has_m, has_key;
    pthread_key_t key; /* set on every M, for its destructor */

    /* Under sched.lock. */
    struct m *ended; /* their threads are yet to be joined */

    /* The creator's, and before it exists under `starting`. */
    struct os_thread monitor;
    struct m *unjoined, *vacant;
    bool warned;
} creator;

/* A thread that ends as it should has stopped being an M by now. Any other would take its P and its
 * goroutine with it, and leave whoever waits for those waiting for ever. */
static void check_end_of_thread(void *unused) {
    (void)unused;
    if (gort__current_m()) {
        gort__fatal("pthread_exit or pthread_cancel has ended a goroutine's thread; a goroutine "
                    "must return, or call gort_exit");
    }
}

static void watch_end_of_thread(struct m *m) {
    if (creator.has_key) {
        pthread_setspecific(creator.key, m);
    }
}

static void *run_m(void *arg) {
    struct m *m = arg;
    watch_end_of_thread(m);
    gort__schedule(m);
    gort__runtime_hold_until_joined();
    gort__sched_lock();
    m->next_ended = creator.ended;
    creator.ended = m;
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
    if (!creator.warned) {
        creator.warned = true;
        gort__warn("%s; going on with %d threads, so some goroutines may have to wait", why,
                   atomic_load(&gort__sched.thread_count));
    }
}

static void keep_vacant(struct m *m) {
    m->next_ended = creator.vacant;
    creator.vacant = m;
}

static bool create_m(void) {
    struct m *m = creator.vacant ? creator.vacant : gort__m_new();
    if (!m) {
        return false;
    }
    creator.vacant = creator.vacant ? m->next_ended : NULL;
    gort__threads_count_on_way(true);
    if (!start_thread(&m->thread, run_m, m)) {
        gort__threads_count_on_way(false);
        keep_vacant(m);
        return false;
    }
    return true;
}

/* Returns false if the OS refused. The limit never stands in the way of the only M. */
static bool supply_m(void) {
    enum thread_demand demand = gort__threads_demand();
    if (demand == DEMAND_OVER_LIMIT) {
        warn_once("reached the limit set by gort_set_max_threads");
    }
    return demand != DEMAND_ONE || create_m();
}

/* Never waits, since an ending thread may be in a destructor that needs another to be created. */
static void join_ended(void) {
    gort__sched_lock();
    struct m *lists[] = {creator.ended, creator.unjoined};
    creator.ended = creator.unjoined = NULL;
    gort__sched_unlock();
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct m *m = lists[i], *next; m; m = next) {
            next = m->next_ended;
            if (gort__os_thread_try_join(&m->thread)) {
                atomic_fetch_sub(&gort__sched.thread_count, 1);
                gort__threads_count_joined();
                keep_vacant(m);
            } else {
                m->next_ended = creator.unjoined;
                creator.unjoined = m;
            }
        }
    }
}

static bool ensure_monitor(void) {
    return creator.monitor.mapping || start_thread(&creator.monitor, gort__monitor, NULL);
}

static void *run_creator(void *unused) {
    gort__os_thread_name("gort-creator");
    while (!atomic_load(&gort__sched.exiting)) {
        join_ended();
        if (gort__os_images_lag()) {
            gort__os_images_refresh();
        }
        bool refused = !ensure_monitor() || !supply_m();
        if (refused) {
            warn_once("the system refuses another thread");
        }
        int64_t pause = creator.unjoined ? RETRY_JOIN : RETRY_AFTER_REFUSAL;
        gort__note_sleep(&gort__sched.creator_note,
                         refused || creator.unjoined ? gort__os_now() + pause : NEVER);
    }
    return unused;
}

/* ---- Starting and stopping ---- */

/* An M, the monitor and the creator keep every promise but parallelism. gort_main is an M, and
 * would go on in any case, so it leaves the monitor to the creator. A failure leaves the rest for
 * the next try. */
static bool start_first_threads(void) {
    if (!creator.has_m) {
        gort__signals_start();
        gort__ms_start();
        creator.has_key =
            creator.has_key || pthread_key_create(&creator.key, check_end_of_thread) == 0;
    }
    creator.has_m = creator.has_m || gort__sched.under_main || create_m();
    return creator.has_m && (gort__sched.under_main || ensure_monitor()) &&
           start_thread(&creator.thread, run_creator, NULL);
}

SIM_REPLACES int gort__threads_ensure(void) {
    if (likely(load_acquire(&creator.started))) {
        return 0;
    }
    gort__runtime_hold();
    pthread_mutex_lock(&starting);
    if (!load_relaxed(&creator.started)) {
        store_release(&creator.started, start_first_threads());
    }
    bool started = load_relaxed(&creator.started);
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
        gort__threads_count_main();
        watch_end_of_thread(m);
    }
    return m;
}

static void tell_all_to_exit(void) {
    gort__sched_lock();
    atomic_store(&gort__sched.exiting, true);
    for (struct link *link; (link = gort__list_take_first(&gort__sched.idle_ms));) {
        struct m *m = CONTAINER_OF(link, struct m, idle_link);
        m->listed = false;
        add_owned(&gort__sched.idle_m_count, -1);
        gort__m_give_p_locked(m, NULL);
    }
    gort__sched.wake_watcher = gort__sched.wake_monitor = gort__sched.wake_creator = true;
    gort__sched_unlock();
}

void gort__threads_stop(void) {
    tell_all_to_exit();
    gort__os_thread_join(&creator.thread);
    gort__os_thread_join(&creator.monitor);
    FOR_EACH_M(m) {
        gort__os_thread_join(&m->thread);
    }
    if (creator.has_key) {
        pthread_key_delete(creator.key);
    }
    gort__signals_stop();
    gort__ms_stop();
    gort__threads_forget();
    creator = (struct creator){0};
}

SIM_REPLACES int gort_set_max_threads(int n) {
    if (n < 1) {
        return -EINVAL;
    }
    struct g *self = gort__enter();
    int old = gort__threads_set_limit(n);
    gort__leave(self);
    return old;
}
