#include "sim.h"

#include "signals.h"

#include <unistd.h>

#include "os/alarm.h"
#include "os/signal.h"
#include "sync/chan.h"

struct subscription {
    struct link link;
    gort_chan *ch; /* one reference */
    int signo;
};

static struct list subscriptions;
static struct os_handler handlers[NSIG];
static _Atomic unsigned arrivals[NSIG];
static _Atomic bool any_arrived;

/* One from outside, such as Ctrl-C, is meant for the test and not for the program under it. */
static void on_signal(int signo, siginfo_t *info, void *context) {
    if (info->si_code <= 0 && info->si_pid == getpid()) {
        atomic_fetch_add(&arrivals[signo], 1);
        atomic_store(&any_arrived, true);
    } else if (!gort__os_handler_forward(&handlers[signo], info, context) &&
               handlers[signo].previous.sa_handler == SIG_DFL) {
        gort__os_die_on_return(signo);
    }
}

/* A NULL channel stands for any. */
static bool is_subscribed(const gort_chan *ch, int signo) {
    for (const struct link *link = subscriptions.first; link; link = link->next) {
        const struct subscription *s = (const struct subscription *)link;
        if (s->signo == signo && (!ch || s->ch == ch)) {
            return true;
        }
    }
    return false;
}

void gort__sim_signals_relay(void) {
    if (!load_relaxed(&any_arrived)) {
        return;
    }
    atomic_store(&any_arrived, false);
    struct g_list woken = {0};
    for (int signo = 1; signo < NSIG; signo++) {
        for (unsigned times = atomic_exchange(&arrivals[signo], 0); times > 0; times--) {
            for (struct link *link = subscriptions.first; link; link = link->next) {
                const struct subscription *s = (const struct subscription *)link;
                if (s->signo == signo) {
                    gort__chan_offer(s->ch, (int[2]){signo}, &woken);
                }
            }
        }
    }
    gort__ready_all(&gort__current_m()->g0, &woken);
}

int gort_signal_notify(gort_chan *ch, int signo) {
    if (!ch || ch->elem_size != sizeof signo || signo <= 0 || signo >= NSIG || signo == SIGSEGV ||
        signo == SIGBUS || signo == SIGFPE || signo == SIGILL) {
        return -EINVAL;
    }
    if (!gort__sim_is_here()) {
        return gort__sim_refuse("a signal outside gort_sim_run");
    }
    int error = is_subscribed(NULL, signo)
                    ? 0
                    : gort__os_handler_install(&handlers[signo], signo, on_signal);
    if (!error && !is_subscribed(ch, signo)) {
        struct subscription *s = gort__sim_allocate(NULL, sizeof *s);
        *s = (struct subscription){.ch = gort_chan_retain(ch), .signo = signo};
        gort__list_append(&subscriptions, &s->link);
    }
    return error;
}

static void unsubscribe(struct subscription *s) {
    gort__list_remove(&subscriptions, &s->link);
    if (!is_subscribed(NULL, s->signo)) {
        gort__os_handler_remove(&handlers[s->signo]);
        atomic_store(&arrivals[s->signo], 0);
    }
    gort__sim_free(s);
}

int gort_signal_stop(gort_chan *ch) {
    int references = 0;
    for (struct link *link = subscriptions.first, *next; link; link = next) {
        next = link->next;
        if (((struct subscription *)link)->ch == ch) {
            unsubscribe((struct subscription *)link);
            references++;
        }
    }
    while (references-- > 0) {
        gort_chan_release(ch);
    }
    return ch ? 0 : -EINVAL;
}

/* The references are kept, since the last release of a channel may run the program's code. */
void gort__sim_signals_end(void) {
    while (subscriptions.first) {
        unsubscribe((struct subscription *)subscriptions.first);
    }
}
