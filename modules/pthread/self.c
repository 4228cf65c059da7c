/* self.c: the caller's own record, from its first use to the thread's end.
 *
 * A thread that gort_pthread_create did not start gets a record when it first needs one: a plain
 * thread in its thread-local storage, and a goroutine from the heap. A key's destructor ends it. */
#include "internal.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static gort_key goroutine_key;
static pthread_key_t plain_key;
static THREAD_LOCAL struct thread plain;

/* It has a priority so that, in a static program, it comes before the program's constructors. */
__attribute__((constructor(101))) static void create_keys(void) {
    if (gort_key_new(&goroutine_key, gort__pthread_finish) != 0 ||
        pthread_key_create(&plain_key, gort__pthread_finish) != 0) {
        gort_panic("gort-pthread: no key is left");
    }
}

void gort__pthread_become(struct thread *thread) {
    if (!thread || gort_key_set(goroutine_key, thread) != 0) {
        gort_panic("gort-pthread: out of memory");
    }
}

bool gort__pthread_is_main(void) {
    return syscall(SYS_gettid) == getpid();
}

/* Not inlined, so that the thread-local's address is not kept across a park. */
__attribute__((noinline)) static struct thread *adopt_caller(void) {
    bool is_goroutine = gort_id() != 0;
    if ((plain.is_plain && !is_goroutine) || gort__pthread_in_handler()) {
        return &plain;
    }
    struct thread *self = &plain;
    if (is_goroutine) {
        gort__pthread_become(self = calloc(1, sizeof *self));
        self->is_claimed = true;
        self->references = 1;
    } else {
        pthread_setspecific(plain_key, self);
        self->is_plain = true;
        self->real = pthread_self();
        /* Only main's record outlives its thread, so that it can be joined. */
        self->is_claimed = !gort__pthread_is_main();
        prctl(PR_GET_NAME, self->name);
    }
    gort_waitgroup_add(&self->running, 1);
    return self;
}

struct thread *gort__pthread_self(void) {
    struct thread *self = gort_key_get(goroutine_key);
    return self ? self : adopt_caller();
}

void gort__pthread_release(struct thread *thread) {
    if (!thread->is_plain && atomic_fetch_sub(&thread->references, 1) == 1) {
        free(thread);
    }
}

void gort__pthread_finish(void *arg) {
    struct thread *self = arg;
    bool is_plain = self->is_plain;
    if (!is_plain) {
        gort__pthread_become(self); /* a key is cleared before its destructor is called */
    }
    gort__pthread_destroy_values(self);
    gort__pthread_abandon_mutexes(self);
    if (is_plain) {
        pthread_setspecific(plain_key, NULL);
    } else {
        gort_key_set(goroutine_key, NULL);
    }
    gort_waitgroup_done(&self->running);
    gort__pthread_release(self);
}

EXPORT pthread_t gort_pthread_self(void) {
    return (pthread_t)gort__pthread_self();
}

/* ---- Clean-up handlers ---- */

void gort_pthread_cleanup_push(struct gort_pthread_cleanup *cleanup, void (*routine)(void *),
                               void *argument) {
    struct thread *self = gort__pthread_self();
    *cleanup = (struct gort_pthread_cleanup){self->cleanups, routine, argument};
    self->cleanups = cleanup;
}

void gort_pthread_cleanup_pop(struct gort_pthread_cleanup *cleanup, int execute) {
    gort__pthread_self()->cleanups = cleanup->outer;
    if (execute) {
        cleanup->routine(cleanup->argument);
    }
}

/* ---- Nothing can cancel a thread, so these two settings are only remembered ---- */

_Static_assert(PTHREAD_CANCEL_ENABLE == 0 && PTHREAD_CANCEL_DEFERRED == 0,
               "a record starts zeroed");

static int exchange_setting(int *setting, int value, int other_than_default, int *old) {
    if (value != 0 && value != other_than_default) {
        return EINVAL;
    }
    if (old) {
        *old = *setting;
    }
    *setting = value;
    return 0;
}

EXPORT int gort_pthread_setcancelstate(int state, int *old) {
    struct thread *self = gort__pthread_self();
    return exchange_setting(&self->cancel_state, state, PTHREAD_CANCEL_DISABLE, old);
}

EXPORT int gort_pthread_setcanceltype(int type, int *old) {
    struct thread *self = gort__pthread_self();
    return exchange_setting(&self->cancel_type, type, PTHREAD_CANCEL_ASYNCHRONOUS, old);
}
