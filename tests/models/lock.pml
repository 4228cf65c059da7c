/* lock.pml: three threads that sleep for two locks, which share a bucket.
 *
 * Mirrors:  gort__lock_contended(), sleep_while_held(), gort__unlock(), gort__lock_wake().
 *
 * Promise:  no thread sleeps for good, and a timeout is needed only after an unlock whose load of
 *           the bit went ahead of its store.
 * Bounds:   each thread takes one lock once, and does not spin.
 * Ordering: an unlock may do its load before or after its store. */

bool held[2], sleepers, overtook;
byte count;

inline wake(saw) {
    if
    :: saw ->
        atomic { saw = sleepers; sleepers = false }
        if
        :: saw -> count++
        :: else
        fi
    :: else
    fi
}

active [3] proctype thread() {
    bit lock;
    bool saw;
    byte seen;
    if
    :: lock = 0
    :: lock = 1
    fi;
    do
    :: atomic { !held[lock] -> held[lock] = true }; break
    :: atomic { held[lock] -> skip };
#ifdef WITHOUT_COUNT_FIRST
        sleepers = true;
        seen = count;
#else
        seen = count;
        sleepers = true;
#endif
        if
#ifdef WITHOUT_SECOND_LOOK
        :: true ->
#else
        :: !held[lock]
        :: held[lock] ->
#endif
            if
            :: count != seen
            :: timeout ->
#ifdef WITHOUT_TIMEOUT
                assert(false)
#else
                assert(overtook)
#endif
            fi
        fi
    od;
    if
    :: held[lock] = false; saw = sleepers
    :: saw = sleepers; overtook = true; held[lock] = false
    fi;
    wake(saw)
}
