#include "os/stand_in.h"

#include <pthread.h>
#include <stdatomic.h>

#include "os/alarm.h"
#include "os/call.h"

/* SIGSEGV and SIGBUS always have a handler of gort's. SIGPIPE, SIGUSR1 and the like are left out
 * because libraries take those for themselves only if they find the default action. */
static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT,
                              SIGFPE, SIGILL, SIGTRAP, SIGSYS};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int hold_count; /* under the lock */
static _Atomic bool ever_held;

struct sigaction gort__os_action_of(int signo) {
    struct sigaction action = {.sa_handler = SIG_IGN};
    GORT_OS_CALL(sigaction(signo, NULL, &action));
    return action;
}

/* A later handler may pass its signal on to the one that it found. After a crash it expects that to
 * end the process. But one that handles a request to end would not have called SIG_DFL. */
static void stand_in(int signo, siginfo_t *info, void *context) {
    (void)info, (void)context;
    bool is_request = signo == SIGHUP || signo == SIGINT || signo == SIGQUIT || signo == SIGTERM;
    struct sigaction current = gort__os_action_of(signo);
    if (!is_request || current.sa_sigaction == stand_in) {
        gort__os_die_on_return(signo);
    }
}

bool gort__os_is_stand_in(const struct sigaction *action) {
    return action->sa_sigaction == stand_in;
}

/* There is no compare-and-swap for actions, so one that came in between is put back. */
__attribute__((noinline)) static void replace_all(const struct sigaction *from,
                                                  const struct sigaction *to) {
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction found = gort__os_action_of(signals[i]);
        if (found.sa_handler == from->sa_handler &&
            GORT_OS_CALL(sigaction(signals[i], to, &found)) == 0 &&
            found.sa_handler != from->sa_handler) {
            GORT_OS_CALL(sigaction(signals[i], &found, NULL));
        }
    }
}

static void put_in_place(bool wanted) {
    struct sigaction usual = {.sa_handler = SIG_DFL};
    struct sigaction ours = {.sa_sigaction = stand_in,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&ours.sa_mask);
    if (getpid() != 1) {
        replace_all(wanted ? &usual : &ours, wanted ? &ours : &usual);
    }
}

static void count_holds(int change) {
    pthread_mutex_lock(&lock);
    bool wanted = (hold_count += change) > 0;
    if (wanted == (change >= 0)) {
        put_in_place(wanted);
    }
    pthread_mutex_unlock(&lock);
}

void gort__os_stand_ins_hold(void) {
    atomic_store(&ever_held, true);
    count_holds(1);
}

void gort__os_stand_ins_release(void) {
    count_holds(-1);
}

void gort__os_stand_ins_renew(void) {
    count_holds(0);
}

/* The program may have saved one and put it back later, and it must not outlast the library. No
 * lock is taken, since a fork may have copied that held. */
__attribute__((destructor)) static void remove_at_unload(void) {
    if (atomic_load(&ever_held)) {
        put_in_place(false);
    }
}
