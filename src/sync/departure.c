#include "sync/departure.h"

#include "arch/callers.h"
#include "base/race.h"
#include "frames/actions.h"
#include "sched/goroutine/enter.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void __gcc_personality_v0(void);
WEAK_IMPORT void __asan_handle_no_return(void);
WEAK_IMPORT void *__asan_get_current_fake_stack(void);
WEAK_IMPORT void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address, void **start,
                                               void **end);
/* NOLINTEND(bugprone-reserved-identifier) */

/* AddressSanitizer may keep a local elsewhere. It then knows an address just below the frame. */
static const char *place_on_stack(const void *local) {
    enum { DISTANCE = 64 };
    char *below = __asan_get_current_fake_stack
                      ? __asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), (void *)local,
                                                     NULL, NULL)
                      : NULL;
    return below ? below + DISTANCE : local;
}

bool gort__is_beyond(const struct g *self, const void *local, uintptr_t sp) {
    const char *place = place_on_stack(local);
    for (const struct stack *segment = self->segments; segment; segment = segment->next) {
        bool has_local = gort__stack_holds(segment, place);
        if (has_local != gort__stack_holds(segment, (const void *)sp)) {
            return has_local;
        }
        if (has_local) {
            break;
        }
    }
    return (uintptr_t)place < sp;
}

/* The frames that are left would have cleared their red zones if they had returned. */
static void clear_red_zones(struct departure *departure) {
    departure->segments = gort__self()->segments;
    if (__asan_handle_no_return) {
        __asan_handle_no_return();
    }
}

/* ---- Abandoning a frame ---- */

struct search {
    struct departure *departure;
    bool is_found; /* the frame that has been reached */
};

static _Unwind_Reason_Code note_caller(struct _Unwind_Context *frame, void *arg) {
    struct search *search = arg;
    struct departure *departure = search->departure;
    if (search->is_found) {
        departure->caller_sp = _Unwind_GetCFA(frame);
        departure->caller = gort__arch_frame_of_caller(frame);
        return _URC_END_OF_STACK;
    }
    search->is_found = _Unwind_GetCFA(frame) == departure->sp;
    return _URC_NO_REASON;
}

/* This comes before the pad runs, since there may be no way back from std::terminate. */
static void find_caller(struct departure *departure) {
    departure->caller_sp = NO_MORE_FRAMES;
    _Unwind_Backtrace(note_caller, &(struct search){.departure = departure});
}

static NORETURN void set_out(void *arg);

static NORETURN void abandon_frame(struct departure *departure) {
    /* The frame's deferred calls are made while it is still there. */
    departure->reach(departure, departure->caller_sp);
    clear_red_zones(departure);
    gort__arch_call_as(&departure->caller, departure->caller_sp, set_out, departure);
}

static _Unwind_Reason_Code read_pads_table(struct _Unwind_Context *frame, void *arg) {
    struct departure *departure = arg;
    if (_Unwind_GetCFA(frame) != departure->sp) {
        return _URC_NO_REASON;
    }
    if (_Unwind_GetLanguageSpecificData(frame) && gort__frame_actions(frame).may_throw) {
        departure->is_unexpected = false;
    }
    return _URC_END_OF_STACK;
}

static void on_terminate(void) {
    struct departure *departure = gort__departure_of(gort__self()->unwinding);
    if (departure && departure->ban.is_on) {
        gort__ban_end(&departure->ban);
        /* gcc moves pads to a cold part of the function, with a table of its own. */
        _Unwind_Backtrace(read_pads_table, departure);
        abandon_frame(departure);
    }
}

/* ---- Each frame ---- */

/* Returns whether the frame's personality routine may do as it likes. */
static bool vet(struct departure *departure, struct _Unwind_Context *frame) {
    bool was_unexpected = departure->is_unexpected;
    uintptr_t personality = gort__frame_personality(frame);
    bool is_c = personality == (uintptr_t)__gcc_personality_v0;
    if (!is_c && !gort__ban_prepare(&departure->ban, personality)) {
        departure->is_unexpected = true;
        return false;
    }
    struct frame_actions actions = gort__frame_actions(frame);
    departure->is_unexpected = !is_c && !actions.may_throw;
    if (!actions.has_pad) {
        return is_c || actions.is_listed;
    }
    if (is_c) { /* clang has a handler, which aborts, for a clean-up that is itself unwound */
        return actions.only_cleans;
    }
    find_caller(departure);
    return (!was_unexpected || actions.is_at_edge) &&
           gort__ban_begin(&departure->ban, on_terminate);
}

static _Unwind_Reason_Code visit(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                 struct _Unwind_Exception *exception, struct _Unwind_Context *frame,
                                 void *arg) {
    (void)version, (void)kind, (void)exception;
    struct departure *departure = arg;
    gort__ban_end(&departure->ban);
    if (departure->segments != gort__self()->segments) {
        clear_red_zones(departure);
    }
    departure->sp = actions & _UA_END_OF_STACK ? NO_MORE_FRAMES : _Unwind_GetCFA(frame);
    departure->reach(departure, departure->sp);
    if (_Unwind_GetLanguageSpecificData(frame) && !vet(departure, frame)) {
        find_caller(departure);
        abandon_frame(departure);
    }
    return _URC_NO_REASON;
}

/* A handler has got past the ban, and has ended without rethrowing. */
static void go_on(_Unwind_Reason_Code reason, struct _Unwind_Exception *exception) {
    (void)reason;
    set_out(CONTAINER_OF(exception, struct departure, exception));
}

static void set_out(void *arg) {
    struct departure *departure = arg;
    departure->exception.exception_cleanup = go_on;
    _Unwind_ForcedUnwind(&departure->exception, visit, departure);
    departure->reach(departure, NO_MORE_FRAMES);
    __builtin_unreachable();
}

void gort__depart(struct departure *departure) {
    clear_red_zones(departure);
    set_out(departure);
}
