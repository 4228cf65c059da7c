/* thread.c: creating, naming, ending and joining threads. */
#include "internal.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_STACK_SIZE = 8 << 20,
    GORT_THREAD_LIMIT = 10000,     /* gort_set_max_threads's default */
    KERNEL_THREAD_LIMIT = 1 << 22, /* the most ids that Linux has */
};

bool gort__pthread_is_forked;

/* Every created thread that has not ended. Only main's pthread_exit waits for it. */
static gort_waitgroup created;
static size_t default_stack_size;

static void note_fork(void) {
    gort__pthread_is_forked = true;
}

static void prepare_process(void) {
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_getstacksize(&attr, &default_stack_size);
    pthread_attr_destroy(&attr);
    if (gort__pthread_is_simulated()) {
        return;
    }
    pthread_atfork(NULL, NULL, note_fork);
    /* All the program's threads may block in calls that are not mapped, as they could before. */
    int limit = gort_set_max_threads(KERNEL_THREAD_LIMIT);
    if (limit != GORT_THREAD_LIMIT) {
        gort_set_max_threads(limit);
    }
}

/* What a new thread inherits. */
struct start {
    struct thread *thread;
    fenv_t floating_point;
    bool has_mask;
    sigset_t mask;
};

static void end(void *self) {
    gort__pthread_finish(self);
    gort_waitgroup_done(&created);
}

static void begin(void *arg) {
    const struct start *start = arg;
    struct thread *self = start->thread;
    gort__pthread_become(self);
    GORT_DEFER(end, self);
    fesetenv(&start->floating_point);
    if (start->has_mask) {
        gort__pthread_set_mask(&start->mask);
    }
    self->result = self->routine(self->argument);
}

/* A program that did not choose gets gort's default, unless `ulimit -s` has raised libc's. */
static size_t stack_limit(const pthread_attr_t *attr) {
    size_t size = default_stack_size;
    if (attr) {
        pthread_attr_getstacksize(attr, &size);
    }
    return size == default_stack_size && size <= USUAL_STACK_SIZE ? 0 : size;
}

static void copy_name(char name[NAME_SIZE], struct thread *thread) {
    lock_lazily(&thread->name_lock);
    memcpy(name, thread->name, NAME_SIZE);
    gort_mutex_unlock(&thread->name_lock);
}

int gort_pthread_create(pthread_t *id, const pthread_attr_t *attr, void *(*routine)(void *),
                        void *argument) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    int state = PTHREAD_CREATE_JOINABLE;
    if (attr) {
        pthread_attr_getdetachstate(attr, &state);
    }
    struct thread *thread = malloc(sizeof *thread);
    if (!thread) {
        return EAGAIN;
    }
    bool detached = state == PTHREAD_CREATE_DETACHED;
    *thread = (struct thread){.routine = routine,
                              .argument = argument,
                              .is_claimed = detached,
                              .references = detached ? 1 : 2};
    copy_name(thread->name, gort__pthread_self());
    gort_waitgroup_add(&thread->running, 1);
    gort_waitgroup_add(&created, 1);

    struct start start = {.thread = thread};
    fegetenv(&start.floating_point);
    start.has_mask = gort__pthread_get_mask(&start.mask);
    *id = (pthread_t)thread; /* programs rely on glibc's storing it before the thread runs */
    gort_attr how = {.stack_limit = stack_limit(attr), .arg_size = sizeof start};
    if (gort_go_with(&how, begin, &start) != 0) {
        gort_waitgroup_done(&created);
        free(thread);
        return EAGAIN;
    }
    return 0;
}

void gort_pthread_exit(void *result) {
    struct thread *self = gort__pthread_self();
    self->result = result;
    while (self->cleanups) {
        gort_pthread_cleanup_pop(self->cleanups, true);
    }
    if (!self->is_plain) {
        gort_exit();
    }
    if (!gort__pthread_is_main()) {
        pthread_exit(result);
    }
    /* gort's own threads would keep the process alive for ever. An ended thread takes no signal. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    gort__pthread_finish(self);
    if (!gort__pthread_is_forked) {
        gort_waitgroup_wait(&created);
    }
    exit(EXIT_SUCCESS);
}

/* ---- Joining ---- */

int gort_pthread_detach(pthread_t id) {
    struct thread *thread = (struct thread *)id;
    if (atomic_exchange(&thread->is_claimed, true)) {
        return EINVAL;
    }
    gort__pthread_release(thread);
    return 0;
}

/* `failure` is what to return if the thread has not ended in time. */
static int join(pthread_t id, void **result, struct limit limit, int failure) {
    struct thread *thread = (struct thread *)id;
    if (thread == gort__pthread_self()) {
        return failure == EBUSY ? EBUSY : EDEADLK;
    }
    if (!gort__pthread_limit_is_valid(limit) || atomic_exchange(&thread->is_claimed, true)) {
        return EINVAL;
    }
    while (gort_waitgroup_wait_until(&thread->running, gort__pthread_deadline(limit)) != 0) {
        if (gort__pthread_has_passed(limit)) {
            atomic_store(&thread->is_claimed, false);
            return failure;
        }
    }
    if (result) {
        *result = thread->result;
    }
    gort__pthread_release(thread);
    return 0;
}

int gort_pthread_join(pthread_t id, void **result) {
    return join(id, result, NO_LIMIT, 0);
}

EXPORT int gort_pthread_tryjoin_np(pthread_t id, void **result) {
    return join(id, result, (struct limit){CLOCK_MONOTONIC, &(struct timespec){0}}, EBUSY);
}

EXPORT int gort_pthread_timedjoin_np(pthread_t id, void **result, const struct timespec *time) {
    return join(id, result, (struct limit){CLOCK_REALTIME, time}, ETIMEDOUT);
}

EXPORT int gort_pthread_clockjoin_np(pthread_t id, void **result, clockid_t clock,
                                     const struct timespec *time) {
    return join(id, result, (struct limit){clock, time}, ETIMEDOUT);
}

/* ---- Names ---- */

EXPORT int gort_pthread_setname_np(pthread_t id, const char *name) {
    struct thread *thread = (struct thread *)id;
    size_t size = strlen(name) + 1;
    if (size > NAME_SIZE) {
        return ERANGE;
    }
    lock_lazily(&thread->name_lock);
    memcpy(thread->name, name, size);
    gort_mutex_unlock(&thread->name_lock);
    if (thread->is_plain) {
        return pthread_setname_np(thread->real, name);
    }
    return thread == gort__pthread_self() ? -gort_set_label("thread", name) : 0;
}

EXPORT int gort_pthread_getname_np(pthread_t id, char *name, size_t size) {
    if (size < NAME_SIZE) {
        return ERANGE;
    }
    copy_name(name, (struct thread *)id);
    return 0;
}
