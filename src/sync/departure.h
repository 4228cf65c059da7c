/* departure.h: leaving frames for a panic or gort_exit, and running their clean-ups on the way.
 *
 * The compiler's unwinder does the work, as for pthread_exit. That would end the process at a
 * noexcept function, and let a `catch (...)` stop it, so we look at each frame first:
 *
 *   - One of C, or one of C++ under a ban on handlers (handlers.h), runs its landing pad.
 *   - One whose pad cannot be trusted, or that runs into the ban, is abandoned: we start again as
 * if its caller had called us.
 *
 * The caller of a noexcept function has no pad for that call, though its table may lump the call in
 * with neighbours that have one. That pad could destroy what is not there. So after a frame has
 * been abandoned we trust a pad only with evidence that an exception was expected: see actions.h.
 */
#ifndef GORT_SYNC_DEPARTURE_H
#define GORT_SYNC_DEPARTURE_H

#include "sync/handlers.h"

/* A link in g->unwinding, the chain of what is in progress, newest first. */
struct unwinding {
    struct unwinding *outer;
    enum unwinding_kind {
        UNWINDING_RECOVER,
        UNWINDING_FATAL_PANIC,
        UNWINDING_PANIC, /* this and the next begin a struct departure */
        UNWINDING_EXIT,
    } kind;
};

/* For `reach`: the frames can be followed no further. */
#define NO_MORE_FRAMES ((uintptr_t)0)

/* Pads overwrite the frames that have been left, so it cannot be on the stack. */
struct departure {
    struct unwinding unwinding;
    /* Called with each frame's stack pointer, before that frame's pad, and perhaps again after it.
     * It ends the departure by not returning, which it must do at NO_MORE_FRAMES. */
    void (*reach)(struct departure *departure, uintptr_t sp);

    /* The rest starts zeroed. */
    uintptr_t sp; /* of the frame that has been reached */
    uintptr_t caller_sp;
    struct switch_frame caller;
    bool is_unexpected;           /* the next frame's call may be of a noexcept function */
    const struct stack *segments; /* the goroutine's, when we last looked */
    struct handler_ban ban;
    struct _Unwind_Exception exception;
};

static inline struct departure *gort__departure_of(struct unwinding *record) {
    return record && record->kind >= UNWINDING_PANIC ? (struct departure *)record : NULL;
}

/* `departure` is first in the caller's chain. */
NORETURN void gort__depart(struct departure *departure);

/* Whether the caller's `local` is in a frame that was called, directly or not, by the one at `sp`.
 */
bool gort__is_beyond(const struct g *self, const void *local, uintptr_t sp);

#endif
