/* perform.h: the two halves of gort_uring_perform, for the calls that can do without a ring. */
#ifndef GORT_URING_PERFORM_H
#define GORT_URING_PERFORM_H

#include "ring.h"

/* Returns 0 if an operation may start, and otherwise -EAGAIN or -ECANCELED. */
int gort__uring_may_start(gort_time deadline);

/* [parks] Returns 0 and sets `*result`, or returns why the operation was never started. */
int gort__uring_try(const struct io_uring_sqe *operation, gort_time deadline, int *result);

#endif
