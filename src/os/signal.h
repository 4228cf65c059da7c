/* signal.h: borrowing a signal from the host without taking it away. */
#ifndef GORT_OS_SIGNAL_H
#define GORT_OS_SIGNAL_H

#include <signal.h>
#include <stdbool.h>

typedef void (*os_signal_fn)(int signo, siginfo_t *info, void *context);

/* Static, since it stays on a list that other copies of gort read (copies.h). */
struct os_handler {
    int signo; /* 0 while not installed */
    os_signal_fn fn;
    struct sigaction previous;
    bool listed;
    struct os_handler *next;
};

/* Returns `wanted`, or if a gort has that already, a real-time signal that nobody handles. A
 * handler that sleeps must not be called through another copy's, which may be unloaded meanwhile.
 */
int gort__os_signal_choose(int wanted);

/* fn runs on the thread's alternate stack, if it has one, with every signal blocked. */
int gort__os_handler_install(struct os_handler *handler, int signo, os_signal_fn fn);
/* False once the host has put another handler in its place. */
bool gort__os_handler_is_current(const struct os_handler *handler);
/* Puts back the previous handler, or leaves it to the later one of any gort's that has replaced
 * ours. If the host has replaced ours, nothing changes. It may take the loader's lock. */
void gort__os_handler_remove(struct os_handler *handler);
/* From inside fn: calls the previous handler as the kernel would have.
 * Returns false, having done nothing, if the previous disposition was SIG_DFL or SIG_IGN. */
bool gort__os_handler_forward(const struct os_handler *handler, siginfo_t *info, void *context);
/* After that: if the previous handler was another gort's, which found nobody behind it and called
 * gort__os_die_on_return(), undoes that and returns true. */
bool gort__os_handler_undo_dying(const struct os_handler *handler);

/* Blocks every signal in the calling thread. `before`, if not NULL, gets the old mask. */
void gort__os_signals_block(sigset_t *before);

/* Sends signo to a thread of this process, with SI_QUEUE as its code and `tag` as its value. */
int gort__os_signal_thread(int thread_id, int signo, void *tag);

/* At RLIMIT_SIGPENDING a real-time signal cannot be sent that way, and another arrives like this,
 * without its code and tag. So does one that root sends from outside the PID namespace. */
static inline bool gort__os_signal_is_blank(const siginfo_t *info) {
    return info->si_code == SI_USER && info->si_pid == 0 && info->si_uid == 0;
}

#endif
