/* readers.pml: readers that count themselves in a table, against a writer that gathers the counts.
 *
 * Mirrors:  try_read(), try_read_spread(), try_leave_spread(), leave_word(), spread(), gather(),
 *           gort_rwmutex_lock(), gort__readers_collect().
 *
 * Promise:  the writer is alone, no unlock finds its count missing, nobody waits for good, and no
 *           count is left over.
 * Bounds:   two readers and a writer go once each. The lock starts spread, and may be spread once
 *           more. There are two rows, of which a reader picks either for each step.
 * Ordering: sequentially consistent. An unlock's ticket may be out of date. */

#define SLOT(t, r) slots[((t) - 1) * 2 + (r)]

byte ticket = 1, issued = 1, slots[4];
byte active_readers; /* this and the three flags are one word */
bool spread = true, pending, writing;
bool bucket;
byte inside, finished;

inline admit_writer() {
    if
#ifdef WITHOUT_WAITING_FOR_THE_GATHERING
    :: pending && active_readers == 0 -> pending = false; writing = true
#else
    :: pending && active_readers == 0 && !spread -> pending = false; writing = true
#endif
    :: else
    fi
}

inline gather() {
    atomic { !bucket -> bucket = true }
#ifdef WITHOUT_CLEARING_FIRST
    t = ticket;
#else
    atomic { t = ticket; ticket = 0 }
#endif
    if
    :: t ->
        atomic { sum = SLOT(t, 0); SLOT(t, 0) = 0 }
        atomic { sum = sum + SLOT(t, 1); SLOT(t, 1) = 0 }
        ticket = 0;
        atomic { active_readers = active_readers + sum; sum = 0; spread = false; admit_writer() }
    :: else
    fi;
    bucket = false
}

inline pick_row() {
    if
    :: row = 0
    :: row = 1
    fi
}

inline remove() {
    atomic { removed = t && SLOT(t, row) > 0; if :: removed -> SLOT(t, row)-- :: else fi }
}

inline finish() {
    atomic {
        finished++;
        assert(finished < 3 || active_readers + slots[0] + slots[1] + slots[2] + slots[3] == 0)
    }
}

inline read_through_word() {
    atomic { !pending && !writing -> active_readers++ }
    atomic { !bucket -> bucket = true }
    if
    :: atomic { !pending && !spread && issued < 2 -> spread = true; issued++ }; ticket = issued
    :: true
    fi;
    bucket = false
}

active [2] proctype reader() {
    byte t, sum;
    bit row, removed;
    atomic { t = ticket; pick_row() }
    if
    :: t ->
        SLOT(t, row)++;
        if
#ifdef WITHOUT_SECOND_LOOK
        :: true
#else
        :: ticket == t
#endif
        :: else ->
            remove();
#ifdef WITHOUT_KEEPING_A_GATHERED_COUNT
            removed = true;
#endif
            if
            :: removed -> read_through_word()
            :: else
            fi
        fi
    :: true -> read_through_word() /* also for a slot that is full */
    fi;

    atomic { assert(!writing); inside++ }
    atomic { inside--; t = ticket; pick_row() }

    remove();
    do
    :: removed -> break
    :: atomic { !removed && active_readers > 0 -> active_readers--; admit_writer() }; break
    :: atomic { !removed && active_readers == 0 -> assert(spread) }; gather()
    od;
    finish()
}

active proctype writer() {
    byte t, sum;
    atomic { pending = true; t = spread; admit_writer() }
    if
    :: t -> gather()
    :: else
    fi;
    if
    :: atomic { writing -> assert(inside == 0) }
    :: timeout -> assert(false)
    fi;
    writing = false;
    finish()
}
