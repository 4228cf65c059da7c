/* references.pml: the references to a context, counted in it and in its p_branches.
 *
 * Mirrors:  gort_ctx_retain(), gort__ctx_drop_reference(), try_count(), gather_some(),
 *           gather_all().
 *
 * Promise:  exactly one release is the last, and it is the one that leaves none.
 * Bounds:   two branches and two holders. One's reference starts in the context and the other's in
 *           a branch. That one may swap it for another, thrice. Each step may use either branch.
 * Ordering: sequentially consistent. */

byte own = 1, counts[2], live = 2, lasts, finished;
bool locked[2];

inline pick() {
    if
    :: which = 0
    :: which = 1
    fi
}

inline move(i) {
    own = own + counts[i]; counts[i] = 0
}

inline gather_all() {
    atomic { !locked[0] -> locked[0] = true; move(0) }
#ifdef WITHOUT_HOLDING_EVERY_LOCK
    locked[0] = false;
#endif
    atomic { !locked[1] -> locked[1] = true; move(1) }
    is_only = own == 1;
#ifndef WITHOUT_HOLDING_EVERY_LOCK
    locked[0] = false;
#endif
    locked[1] = false
}

inline release() {
    atomic {
        pick(); !locked[which] -> dropped = counts[which] > 0;
        if :: dropped -> counts[which]--; live-- :: else fi
    }
    do
    :: dropped -> break
    :: atomic { !dropped && own > 1 -> own--; live-- }; break
    :: !dropped && own == 1 ->
        if :: atomic { counts[0] > 0 && !locked[0] -> move(0) } :: counts[0] == 0 fi;
        if :: atomic { counts[1] > 0 && !locked[1] -> move(1) } :: counts[1] == 0 fi;
        is_only = own == 1;
#ifndef WITHOUT_EXACT_COUNT
        if :: is_only -> gather_all() :: else fi;
#endif
        if
        :: is_only -> atomic { assert(live == 1); live--; lasts++ }; break
        :: else
        fi
    od
}

proctype holder(byte moves) {
    bit which, dropped, is_only;
    do
    :: moves > 0 ->
        atomic { moves--; pick(); !locked[which] -> counts[which]++; live++ }
        release()
    :: true -> break
    od;
    release();
    atomic { finished++; assert(finished < 2 || lasts == 1) }
}

init {
    atomic { counts[1] = 1; run holder(0); run holder(3) }
}
