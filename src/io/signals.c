/* signals.c: turning signals into sends on channels.
 *
 * The handler only counts the signal and rings an eventfd. A goroutine, the relay, waits on that
 * and does the sending. It lives exactly while there are subscriptions, and being parked on a
 * descriptor it also tells the deadlock detector that something may yet happen.
 *
 * The relay waits for no subscriber. If a channel has no room, a goroutine of that subscription's
 * own, its courier, waits to send the signal. So a SIGHUP in the buffer cannot hide a SIGTERM.
 *
 * A signal that the process blocks, as it may from its launch, reaches no handler. The masks stay
 * as they are, and the relay takes it from among those pending.
 *
 * The public calls do not park, so the lock is a pthread mutex. It is never held across a park. */
#include <pthread.h>
#include <stdlib.h>

#include "base/options.h"
#include "io/descriptor.h"
#include "os/io.h"
#include "os/pending.h"
#include "os/signal.h"
#include "sync/chan.h"
#include "sync/launch.h"

/* Between looks for a blocked signal, while no descriptor can be had to wait for it, and between
 * attempts to start a courier. */
#define LOOK_INTERVAL (50 * MILLISECOND)

struct subscription {
    gort_chan *ch; /* one reference */
    int signo;
    struct subscription *next;
    gort_ctx *ctx;    /* the courier's, which ends with the subscription */
    bool is_owed;     /* a signal has arrived since the courier last began a send */
    bool has_courier; /* if so, that frees an ended subscription */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Under the lock. */
static struct subscription *subscriptions;
static struct os_handler handlers[NSIG];
static gort_fd bell; /* the present relay's eventfd, or 0 */

/* Shared with the handler. Sequentially consistent: it raises handlers_running and then reads
 * bell_os_fd, while stop_relay_locked() clears the second and then reads the first. So no handler
 * writes to a descriptor that has been closed. */
static _Atomic unsigned arrivals[NSIG];
static _Atomic int bell_os_fd = -1;
static _Atomic int handlers_running;

static void count_signal(int signo, siginfo_t *info, void *context) {
    (void)info;
    (void)context;
    atomic_fetch_add(&handlers_running, 1);
    atomic_fetch_add(&arrivals[signo], 1);
    int os_fd = atomic_load(&bell_os_fd);
    if (os_fd >= 0) {
        gort__os_counter_add(os_fd);
    }
    atomic_fetch_sub(&handlers_running, 1);
}

/* ---- Couriers ---- */

static void free_subscription(struct subscription *s) {
    gort_ctx_release(s->ctx);
    free(s);
}

static void courier(void *arg) {
    struct subscription *s = arg;
    pthread_mutex_lock(&lock);
    while (s->is_owed) {
        s->is_owed = false;
        pthread_mutex_unlock(&lock);
        gort_chan_send(s->ch, &s->signo);
        pthread_mutex_lock(&lock);
    }
    gort_chan *ch = s->ch;
    s->has_courier = false;
    if (gort_ctx_error(s->ctx)) {
        free_subscription(s);
    }
    pthread_mutex_unlock(&lock);
    gort_chan_release(ch);
}

/* Returns false if there is no memory for the courier that it needs. */
static bool ensure_courier_locked(struct subscription *s) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    if (!s->is_owed || s->has_courier) {
        return true;
    }
    gort_attr attr = {.name = "signal courier", .ctx = s->ctx};
    s->has_courier = gort__go_for_all(&attr, courier, s) == 0;
    if (s->has_courier) {
        gort_chan_retain(s->ch); /* in time, since the courier begins by taking the lock */
    }
    return s->has_courier;
}

/* ---- The relay ---- */

/* Returns false if the channel is open and had no room for them all. */
static bool offer(gort_chan *ch, int signo, unsigned times) {
    struct g_list woken = {0};
    struct g *self = gort__enter();
    int elem[2] = {signo}; /* room for a word, since the compiler cannot know the size is an int */
    int result = 0;
    for (; times > 0 && result == 0; times--) {
        result = gort__chan_offer(ch, elem, &woken);
    }
    gort__ready_all(self, &woken);
    gort__leave(self);
    return result != -EAGAIN;
}

/* Returns false if a signal is left with no courier. */
static bool send_arrivals_locked(void) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    for (int signo = 1; signo < NSIG; signo++) {
        unsigned times = atomic_exchange(&arrivals[signo], 0);
        for (struct subscription *s = subscriptions; s && times > 0; s = s->next) {
            if (s->signo == signo && !offer(s->ch, signo, times)) {
                s->is_owed = true;
            }
        }
    }
    bool complete = true;
    for (struct subscription *s = subscriptions; s; s = s->next) {
        complete &= ensure_courier_locked(s);
    }
    return complete;
}

/* Counts the pending ones among those that are subscribed to and blocked. Returns whether any is
 * blocked. The threads that run goroutines all begin with the same mask, so this one will do. */
static bool take_blocked_locked(sigset_t *blocked) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    bool any = false;
    sigemptyset(blocked);
    for (struct subscription *s = subscriptions; s; s = s->next) {
        if (gort__os_signal_is_blocked(s->signo)) {
            sigaddset(blocked, s->signo);
            any = true;
        }
    }
    for (int signo; any && (signo = gort__os_pending_take(blocked));) {
        atomic_fetch_add(&arrivals[signo], 1);
    }
    return any;
}

static void await_bell_or_blocked(gort_fd own_bell, const sigset_t *blocked) {
    int pending = gort__os_pending_open(blocked);
    struct pollfd both[] = {{gort_fd_os(own_bell), POLLIN, 0}, {pending, POLLIN, 0}};
    if (pending < 0 || gort_poll(both, COUNT_OF(both), GORT_FOREVER) < 0) {
        gort_sleep(LOOK_INTERVAL);
    }
    if (pending >= 0) {
        gort__os_fd_close(pending);
    }
}

static void relay(void *arg) {
    gort_fd own_bell = (gort_fd)(intptr_t)arg;
    for (;;) {
        sigset_t blocked;
        pthread_mutex_lock(&lock);
        bool wanted = bell == own_bell;
        bool any_blocked = wanted && take_blocked_locked(&blocked);
        bool complete = send_arrivals_locked();
        pthread_mutex_unlock(&lock);
        if (!wanted) {
            break;
        }
        if (!complete) {
            gort_sleep(LOOK_INTERVAL);
            continue;
        }
        if (any_blocked) {
            await_bell_or_blocked(own_bell, &blocked);
        }
        uint64_t rings;
        ssize_t result =
            gort_read(own_bell, &rings, sizeof rings, any_blocked ? GORT_NO_WAIT : GORT_FOREVER);
        if (result < 0 && result != -EAGAIN) {
            gort__fatal("the program has closed the descriptor through which signals arrive");
        }
    }
    gort_close(own_bell);
}

static int start_relay_locked(void) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    struct description is = {.os_fd = gort__os_counter_open(), .kind = KIND_DEVICE};
    gort_fd fd = is.os_fd < 0 ? is.os_fd : gort__descriptor_open(&is, 0);
    if (fd < 0) {
        return (int)fd;
    }
    int error =
        gort__go_for_all(&(gort_attr){.name = "signal relay"}, relay, gort__fd_to_pointer(fd));
    if (error) {
        gort__descriptor_discard(fd);
        return error;
    }
    bell = fd;
    atomic_store(&bell_os_fd, is.os_fd);
    return 0;
}

static void stop_relay_locked(void) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    int os_fd = atomic_exchange(&bell_os_fd, -1);
    for (unsigned round = 0; atomic_load(&handlers_running) > 0;) {
        gort__back_off(&round);
    }
    bell = 0;
    gort__os_counter_add(os_fd);
}

/* ---- Subscribing ---- */

/* A NULL channel stands for any. */
static bool is_subscribed_locked(const gort_chan *ch, int signo) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    for (struct subscription *s = subscriptions; s; s = s->next) {
        if (s->signo == signo && (!ch || s->ch == ch)) {
            return true;
        }
    }
    return false;
}

static int subscribe_locked(gort_chan *ch, int signo) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    struct subscription *s = malloc(sizeof *s);
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    int error = !s || !ctx ? -ENOMEM : bell ? 0 : start_relay_locked();
    if (!error && !is_subscribed_locked(NULL, signo)) {
        error = gort__os_handler_install(&handlers[signo], signo, count_signal);
    }
    if (error) {
        gort_ctx_release(ctx);
        free(s);
        return error;
    }
    *s = (struct subscription){gort_chan_retain(ch), signo, subscriptions, .ctx = ctx};
    subscriptions = s;
    return 0;
}

/* Returns how many references to the channel the caller must release. */
static int unsubscribe_locked(const gort_chan *ch) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    int count = 0;
    for (struct subscription **place = &subscriptions, *s; (s = *place);) {
        if (s->ch != ch) {
            place = &s->next;
            continue;
        }
        *place = s->next;
        if (!is_subscribed_locked(NULL, s->signo)) {
            gort__os_handler_remove(&handlers[s->signo]);
        }
        gort_ctx_cancel(s->ctx);
        if (!s->has_courier) {
            free_subscription(s);
        }
        count++;
    }
    return count;
}

/* What has arrived so far goes to those who were subscribed at the time. */
static void begin_change(void) {
    gort__leave(gort__enter()); /* starts the runtime, which reads the settings */
    pthread_mutex_lock(&lock);
    send_arrivals_locked();
}

static void end_change(void) {
    if (bell && !subscriptions) {
        stop_relay_locked();
    } else if (bell) {
        gort__os_counter_add(atomic_load(&bell_os_fd)); /* it may wait for the wrong signals */
    }
    pthread_mutex_unlock(&lock);
}

/* Returning from the handler of a fault would only repeat the fault. */
static bool can_be_relayed(int signo) {
    return signo > 0 && signo < NSIG && signo != gort__options.preempt_signal && signo != SIGSEGV &&
           signo != SIGBUS && signo != SIGFPE && signo != SIGILL;
}

SIM_REPLACES int gort_signal_notify(gort_chan *ch, int signo) {
    if (!ch || ch->elem_size != sizeof signo) {
        return -EINVAL;
    }
    begin_change();
    int error = !can_be_relayed(signo)            ? -EINVAL
                : is_subscribed_locked(ch, signo) ? 0
                                                  : subscribe_locked(ch, signo);
    end_change();
    return error;
}

SIM_REPLACES int gort_signal_stop(gort_chan *ch) {
    if (!ch) {
        return -EINVAL;
    }
    begin_change();
    int references = unsubscribe_locked(ch);
    end_change();
    while (references-- > 0) { /* with no lock held, since the last may run the user's `drop` */
        gort_chan_release(ch);
    }
    return 0;
}
