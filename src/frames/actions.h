/* actions.h: what a frame would do if an exception reached it, as its compiler has written down.
 *
 * A function with clean-ups or handlers names a personality routine, which knows its language, and
 * has a table of call sites. That gives ranges of calls, and the landing pad, if any, of each. */
#ifndef GORT_FRAMES_ACTIONS_H
#define GORT_FRAMES_ACTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <unwind.h>

struct frame_actions {
    bool is_listed;   /* the frame's call is in a range; in C++ any other means std::terminate */
    bool has_pad;     /* and that has a landing pad */
    bool only_cleans; /* which has no handler */
    /* A range may take in calls that cannot throw, but it begins and ends with ones that can. */
    bool is_at_edge;
    bool may_throw; /* some range lets an exception out, so the function is not noexcept */
};

/* The address of the frame's personality routine, or 0. */
uintptr_t gort__frame_personality(struct _Unwind_Context *frame);

/* For a frame of C or C++ that has a table. */
struct frame_actions gort__frame_actions(struct _Unwind_Context *frame);

#endif
