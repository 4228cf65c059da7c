/* tie.c: the calls whose subject is the kernel's thread, or what libc keeps for it. A goroutine
 * that makes one keeps that thread from then on, and takes it along when it ends. */
#include "internal.h"

#include <locale.h>
#include <netdb.h>
#include <sys/syscall.h>
#include <unistd.h>

void gort__pthread_tie(void) {
    struct thread *self = gort__pthread_may_park() ? gort__pthread_self() : NULL;
    if (self && !self->is_tied) {
        self->is_tied = true;
        gort_lock_thread();
    }
}

EXPORT pid_t gort_pthread_gettid(void) {
    gort__pthread_tie();
    return (pid_t)syscall(SYS_gettid);
}

/* As libc's does, it passes on six arguments however many there are. */
EXPORT long gort_pthread_syscall(long number, ...) {
    long word[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++) {
        word[i] = va_arg(arguments, long);
    }
    va_end(arguments);
    if (number == SYS_gettid) {
        gort__pthread_tie();
    }
    return syscall(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

EXPORT locale_t gort_pthread_uselocale(locale_t locale) {
    if (locale) {
        gort__pthread_tie();
    }
    return uselocale(locale);
}

EXPORT int gort_pthread_sigaltstack(const stack_t *stack, stack_t *old) {
    if (stack) {
        gort__pthread_tie();
    }
    return sigaltstack(stack, old);
}

EXPORT int *gort_pthread_h_errno_location(void) {
    gort__pthread_tie();
    return &h_errno;
}
