/* fits.h: gort_chan_fits and then a send or a receive, with no frame if the element plainly fits.
 *
 * The calls are in parentheses, since the macros of the same names would lead back here. */
#ifndef GORT_SYNC_FITS_H
#define GORT_SYNC_FITS_H

#include "sync/chan.h"

int gort__check_and_send(gort_chan *ch, const void *elem, size_t room, size_t unit);
int gort__check_and_recv(gort_chan *ch, void *elem, size_t room, size_t unit);

ALWAYS_INLINE bool gort__plainly_fits(const gort_chan *ch, size_t room, size_t unit) {
    return likely(ch) && likely(ch->elem_size <= unit) && likely(ch->elem_size <= room);
}

ALWAYS_INLINE int gort__send_if_fits(gort_chan *ch, const void *elem, size_t room, size_t unit) {
    return gort__plainly_fits(ch, room, unit) ? (gort_chan_send)(ch, elem)
                                              : gort__check_and_send(ch, elem, room, unit);
}

ALWAYS_INLINE int gort__recv_if_fits(gort_chan *ch, void *elem, size_t room, size_t unit) {
    return gort__plainly_fits(ch, room, unit) ? (gort_chan_recv)(ch, elem)
                                              : gort__check_and_recv(ch, elem, room, unit);
}

#endif
