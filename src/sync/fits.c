/* fits.c: refusing an element that would be copied past the end of the caller's object. */
#include "sync/chan.h"

/* It is apart from its caller, which then needs no frame. */
static NOINLINE gort_chan *check_fully(gort_chan *ch, size_t room, size_t unit) {
    size_t size = ch ? ch->elem_size : 0;
    if (size > room) {
        gort_panic("room for %zu bytes, but the channel's elements have %zu", room, size);
    }
    /* Where the compiler cannot see the object, the pointer may be to the first of an array. */
    if (size > unit && room == SIZE_MAX && unit > 1 && size % unit != 0) {
        gort_panic("a pointer to %zu bytes, but the channel's elements have %zu", unit, size);
    }
    return ch;
}

gort_chan *gort_chan_fits(gort_chan *ch, size_t room, size_t unit) {
    return gort__plainly_fits(ch, room, unit) ? ch : check_fully(ch, room, unit);
}
