/* gort-inspect.h as released in 0.2.0, without its comments. It never changes. */
/* clang-format off */
#ifndef GORT_INSPECT_H
#define GORT_INSPECT_H
#include <gort.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
int gort_inspect_serve(const char *address);
int gort_inspect_stop(void);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
