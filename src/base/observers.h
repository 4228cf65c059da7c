/* observers.h: who is watching the runtime. Hot paths test one word, and call out if it is set. */
#ifndef GORT_BASE_OBSERVERS_H
#define GORT_BASE_OBSERVERS_H

#include <stdbool.h>

#include "base/compiler.h"

enum {
    OBSERVER_TRACER = 1,      /* an execution trace is being written */
    OBSERVER_SANITIZER = 2,   /* the program runs under a sanitizer or Valgrind */
    OBSERVER_READY_TIMES = 4, /* the program has called gort_ready_since */
    OBSERVER_LOCK_CYCLES = 8, /* mutexes record their owners */
    OBSERVER_WAITS = 1 << 8,  /* the block profile is on */
    OBSERVER_WAITQS = 1 << 9, /* the mutex profile is on */
};

extern INTERNAL _Atomic unsigned gort__observers;

/* An observer stores its hooks and then sets its bit. The acquire pairs with that, so whoever is
 * told yes finds the hooks. It is a second load so that the usual no costs no barrier. */
ALWAYS_INLINE bool gort__observed_by(unsigned observers) {
    return unlikely(load_relaxed(&gort__observers) & observers) &&
           (load_acquire(&gort__observers) & observers);
}

#endif
