/* handlers.h: running a C++ frame's destructors for a panic or gort_exit, but none of its handlers.
 *
 * A landing pad runs destructors, and then may go on to a `catch (...)`, or to std::terminate if
 * the function is noexcept. A handler must not run, since it might swallow the panic or end the
 * process, and the tables do not show that a pad leads to std::terminate. So while a pad runs:
 *
 *   - std::terminate calls a function of ours, for any goroutine. It passes on those of others.
 *   - A decoy is the goroutine's latest caught exception. Like ours it is foreign to C++, which
 *     cannot have two such caught at once, and so calls std::terminate on entry to any handler.
 *   - std::uncaught_exceptions() is one higher, so that destructors know that the block failed. */
#ifndef GORT_SYNC_HANDLERS_H
#define GORT_SYNC_HANDLERS_H

#include <unwind.h>

#include "sched/state/m.h"

typedef void (*terminate_fn)(void);

struct cxx_runtime {
    uintptr_t personality;
    struct exceptions *(*get_globals)(void);
    void *(*begin_catch)(void *exception);
    void (*end_catch)(void);
    void (*rethrow)(void);
    terminate_fn (*set_terminate)(terminate_fn handler);
};

/* It starts zeroed. */
struct handler_ban {
    struct cxx_runtime runtime; /* the last that was found */
    bool is_on;
    struct exceptions real; /* the goroutine's, without the decoy */
    void *decoy_as_caught;
    char decoy_header[128]; /* where the runtime may look for the type of an exception */
    struct _Unwind_Exception decoy;
};

/* Returns false if this is not the personality routine of a C++ runtime that shows its symbols,
 * and whose unwinder can work with ours. */
bool gort__ban_prepare(struct handler_ban *ban, uintptr_t personality);

/* Begins the above, for that runtime. `on_terminate` is the same in every call, and returns if the
 * goroutine that calls it has no ban. Returns false if too many runtimes have bans. */
bool gort__ban_begin(struct handler_ban *ban, terminate_fn on_terminate);

/* Does nothing if the ban is not on. */
void gort__ban_end(struct handler_ban *ban);

#endif
