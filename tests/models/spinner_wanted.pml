/* spinner_wanted.pml: a word that sums up two counts, which threads change without a common lock.
 *
 * Mirrors:  gort__review_spinner_wanted(), gort__start_spinning(), gort__stop_spinning(),
 *           gort__sched_unlock().
 *
 * Promise:  once everybody has returned, the word is right.
 * Bounds:   one thread makes a P idle and may take it again. Two may start to spin, and stop.
 * Ordering: every access is sequentially consistent. */

byte idle_ps, spinners;
bool spinner_wanted;

inline review() {
    do
    ::  is_wanted = idle_ps > 0;
        is_wanted = is_wanted && spinners == 0;
        if
        :: spinner_wanted == is_wanted -> break
        :: else -> spinner_wanted = is_wanted
        fi;
#ifdef WITHOUT_LOOKING_AGAIN
        break
#endif
    od
}

active proctype idler() {
    bool is_wanted;
    idle_ps++; review();
    if
    :: idle_ps--; review()
    :: true
    fi
}

/* Only the first spinner and the last review the word. */
active [2] proctype spinner() {
    bool is_wanted;
    if
    :: atomic { spinners == 0 -> spinners++ }; review()
    :: atomic { spinners > 0 -> spinners++ }
    fi;
    if
    :: atomic { spinners == 1 -> spinners-- }; review()
    :: atomic { spinners > 1 -> spinners-- }
    :: true
    fi
}

active proctype judge() {
    timeout -> assert(spinner_wanted == (idle_ps > 0 && spinners == 0))
}
