/* gort-pthread-cleanup.h: what pthread_cleanup_push and pthread_cleanup_pop expand to. */
#ifndef GORT_PTHREAD_CLEANUP_H
#define GORT_PTHREAD_CLEANUP_H

struct gort_pthread_cleanup {
    struct gort_pthread_cleanup *outer;
    void (*routine)(void *);
    void *argument;
};

#pragma GCC visibility push(default)
void gort_pthread_cleanup_push(struct gort_pthread_cleanup *cleanup, void (*routine)(void *),
                               void *argument);
void gort_pthread_cleanup_pop(struct gort_pthread_cleanup *cleanup, int execute);
#pragma GCC visibility pop

#endif
