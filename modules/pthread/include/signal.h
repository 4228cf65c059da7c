/* signal.h: libc's, with `signal` mapped, and without what gort-pthread cannot map. */
#ifndef GORT_PTHREAD_SIGNAL_H
#define GORT_PTHREAD_SIGNAL_H
#pragma GCC system_header

/* In a strict mode glibc gives `signal` another symbol and System V's meaning, so its declaration
 * is put aside. */
#define signal gort__unused_signal
#include_next <signal.h>
#undef signal

#ifndef __ASSEMBLER__
#pragma GCC visibility push(default)
#if defined(__GLIBC__) && !defined(__USE_MISC)
void (*signal(int, void (*)(int)))(int) __asm__("gort_pthread_sysv_signal");
#else
void (*signal(int, void (*)(int)))(int) __asm__("gort_pthread_signal");
#endif
#pragma GCC visibility pop

#define pthread_kill GORT__NO_TARGETS pthread_kill
#define pthread_sigqueue GORT__NO_TARGETS pthread_sigqueue

#ifndef GORT_PTHREAD_EARLY_MASK
#define pthread_sigmask GORT__NO_MASKS pthread_sigmask
#define sigprocmask GORT__NO_MASKS sigprocmask
#endif

#define sigset(signo, handler) (GORT__NO_OLD_SIGNALS SIG_ERR)
#define sighold(signo) (GORT__NO_OLD_SIGNALS 0)
#define sigrelse(signo) (GORT__NO_OLD_SIGNALS 0)
#define sigblock(mask) (GORT__NO_OLD_SIGNALS 0)
#define sigsetmask(mask) (GORT__NO_OLD_SIGNALS 0)
#endif

#endif
