/* gort-gc.h: makes Boehm's garbage collector work from goroutines. Link with gort-gc.
 *
 * Call gort_gc_start, and then use <gc.h> as usual: GC_MALLOC, GC_gcollect, finalizers and so on.
 * Collected memory is for goroutines only. docs/gc.md lists the roots and the limits. */
#ifndef GORT_GC_H
#define GORT_GC_H

#include <gc.h>
#include <gort.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* [parks] Starts the collector, in place of GC_INIT. Any goroutine or thread may call it, and later
 * calls only repeat the result.
 * Returns 0, -EBUSY if something else has started the collector, or -EAGAIN if no thread can be
 * created. */
int gort_gc_start(void);

/* Like GC_MALLOC, but below 256 bytes it seldom takes the collector's lock. */
__attribute__((__malloc__)) void *gort_gc_alloc(size_t size);

/* Keeps `object` alive while it is somewhere that the collector does not look, such as a channel's
 * buffer. Returns a ticket to put there in its place. */
typedef struct gort_gc_ticket gort_gc_ticket;
gort_gc_ticket *gort_gc_hold(void *object);

/* Returns the ticket's object, which from now on is alive only while something points to it. Redeem
 * each ticket exactly once. */
void *gort_gc_redeem(gort_gc_ticket *ticket);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
