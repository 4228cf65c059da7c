/* gort-gc.h as released in 0.2.0, without its comments. It never changes. */
/* clang-format off */
#ifndef GORT_GC_H
#define GORT_GC_H
#include <gc.h>
#include <gort.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
int gort_gc_start(void);
__attribute__((__malloc__)) void *gort_gc_alloc(size_t size);
typedef struct gort_gc_ticket gort_gc_ticket;
gort_gc_ticket *gort_gc_hold(void *object);
void *gort_gc_redeem(gort_gc_ticket *ticket);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
