/* sharing.h: noticing that several Ps keep writing to one object.
 *
 * Such an object then gives each P a place of its own to write. Everything here is a hint: any
 * number, and any answer, would be correct. */
#ifndef GORT_SYNC_SHARING_H
#define GORT_SYNC_SHARING_H

#include "sched/goroutine/enter.h"

/* It is ready when zeroed. Users race for it, and may lose each other's counts. */
struct sharing {
    _Atomic uint16_t last_user;
    _Atomic uint16_t changes; /* of user */
};

/* The number of the caller's P. Plain threads are told apart by a hash. */
ALWAYS_INLINE unsigned gort__user_number(void) {
    const struct m *m = gort__current_m();
    if (unlikely(!m)) {
        return (unsigned)((uintptr_t)gort__guest() * UINT64_C(0x9e3779b97f4a7c15) >> 48);
    }
    const struct p *p = load_relaxed(&m->p);
    return likely(p) ? (unsigned)p->id : 0;
}

/* Counts a use. Returns true if that is a change of user, and there have been enough of those to
 * pay for `cost` more, and for a look at each P's place. */
ALWAYS_INLINE bool gort__sharing_note(struct sharing *sharing, unsigned user, unsigned cost) {
    if (likely(load_relaxed(&sharing->last_user) == user)) {
        return false;
    }
    store_relaxed(&sharing->last_user, (uint16_t)user);
    unsigned changes = load_relaxed(&sharing->changes);
    if (changes >= cost + (unsigned)gort__proc_count()) {
        return true;
    }
    store_relaxed(&sharing->changes, (uint16_t)(changes + 1));
    return false;
}

/* The log2 of how many places to make: one for each P, but no more than 1 << most. */
static inline unsigned gort__sharing_bits(unsigned most) {
    unsigned bits = 0;
    while (bits < most && 1 << bits < gort__proc_count()) {
        bits++;
    }
    return bits;
}

#endif
