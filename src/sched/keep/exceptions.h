/* exceptions.h: the exceptions in flight of a C++ runtime that was loaded after gort.
 *
 * A switch carries the thread's record of exceptions only for the runtime that gort was linked or
 * loaded with. If there was none, a goroutine keeps its thread while it has an exception of a later
 * libstdc++ in flight, and whenever it is beneath code that uses any other later runtime.
 *
 * Each thread must find its own record, which takes the loader's lock and malloc. A park can take
 * neither. So when there are signs of new C++ code, every M is asked to look on its next way into
 * the runtime, and until it has, it keeps whoever parks on it. */
#ifndef GORT_SCHED_KEEP_EXCEPTIONS_H
#define GORT_SCHED_KEEP_EXCEPTIONS_H

#include "os/images.h"
#include "sched/state/m.h"

/* On a thread that is becoming `m`. */
void gort__exceptions_set_up(struct m *m);

/* Inside the runtime, for an object that has a frame on the caller's stack for the first time.
 * Returns whether its exceptions cannot be seen at all, so that it must count as stateful. */
bool gort__exceptions_are_hidden(const struct os_image *image);

/* Inside the runtime, after that: whether the caller must keep its thread for this park. */
bool gort__exceptions_hold_thread(void);

/* Outside the runtime, when `m` has M_NEW_CODE. */
void gort__exceptions_look(struct m *m);

#endif
