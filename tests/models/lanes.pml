/* lanes.pml: one P's choice of who runs next, against goroutines that do their worst.
 *
 * Mirrors:  gort__tick(), settle_accounts(), least_used(), take_heir(), mind_new_goroutines(),
 *           gather_global(), gort__ring_spill(), gort__queue_local().
 *
 * Promise:  a goroutine that waits in any lane runs in the end, however the others wake each other,
 *           yield and spawn. This is a liveness property, and needs no assumption of fairness.
 * Bounds:   a ring of 4, up to 5 ready Gs and 3 new ones. A tick follows every
 *           turn, and every turn costs the same. LANE_LONG stands for the lanes that are a plain queue. */

#define SLOTS 4
#define ROUND (SLOTS / 2)
#define MOST_READY 5
#define MOST_NEW 2

#define READY 0
#define NEW 1
#define BACKLOG 2
#define LONG 3
#define NONE 4

/* The queues are counts. One G is marked: `place` is its queue, and `ahead` how many are nearer to the
 * front. In the newq the front is the bottom, which is served last. */
mtype = { nowhere, ring_q, global_q, new_q, backlog_q, long_q };
mtype place = nowhere;
byte ahead;
byte ring, global, news, backlog, round_left;
bool next, inherited, long_waits;
byte used[NONE], lane = NONE, newest_first;
bool marked;

ltl everybody_runs { [] (place != nowhere -> <> (place == nowhere)) }

inline spill(kept) {
    if
    :: place == ring_q && ahead >= kept -> place = global_q; ahead = global + ahead - kept
    :: else
    fi;
    global = global + ring - kept;
    ring = kept
}

inline queue_local() {
    if
    :: ring < SLOTS -> ring++
    :: else -> spill(ROUND); global++
    fi
}

inline gather_global() {
    n = (global < ROUND -> global : ROUND);
    if
#ifndef WITHOUT_ROUND_END
    :: n > 0 && ring + n > ROUND && round_left > 0 -> n = 0
    :: n > 0 && ring + n > ROUND && round_left == 0 -> spill(0)
#else
    :: n > 0 && ring + n > ROUND -> spill(0)
#endif
    :: else
    fi;
    if
    :: place == global_q && ahead < n -> place = ring_q; ahead = ring + ahead
    :: place == global_q && ahead >= n -> ahead = ahead - n
    :: else
    fi;
    global = global - n; ring = ring + n;
    round_left = (n > 0 -> ring : round_left)
}

inline mind_new_goroutines() {
    newest_first = (news == 0 -> 0 : newest_first + (lane == NEW));
    if
#ifndef WITHOUT_LEFTOVERS
    :: newest_first == 2 ->
        if
        :: place == new_q -> place = backlog_q; ahead = backlog + ahead
        :: else
        fi;
        backlog = backlog + news; news = 0; newest_first = 0
#endif
    :: else -> newest_first = newest_first % 2
    fi
}

#define HAS_WORK(l) \
    (l == READY && ring > 0 || l == NEW && news > 0 || l == BACKLOG && backlog > 0 || l == LONG && long_waits)

inline least_used() {
    lane = NONE; n = 255;
    for (i : READY .. LONG) {
        if
        :: HAS_WORK(i) && used[i] < n -> lane = i; n = used[i]
        :: else
        fi
    };
    for (i : READY .. LONG) { used[i] = (used[i] > n -> used[i] - n : 0) }
}

inline take_front(queue) {
    if
    :: place == queue && ahead == 0 -> place = nowhere
    :: place == queue && ahead > 0 -> ahead--
    :: else
    fi
}

inline tick() {
    mind_new_goroutines();
    gather_global();
#ifdef WITHOUT_ENDING_CHAINS
    inherited = next;
#else
    inherited = next && !inherited;
#endif
    if
    :: next && !inherited -> queue_local()
    :: else
    fi;
    next = false;
    if
    :: !inherited ->
        least_used();
        if
        :: lane == READY -> ring--; round_left = (round_left > 0 -> round_left - 1 : 0); take_front(ring_q)
        :: lane == NEW ->
            news--;
            if
            :: place == new_q && ahead == news -> place = nowhere; ahead = 0
            :: else
            fi
        :: lane == BACKLOG -> backlog--; take_front(backlog_q)
        :: lane == LONG -> long_waits = false; take_front(long_q)
        :: else
        fi
    :: else
    fi;
    n = 0; i = 0
}

/* The G that has just joined a queue may be the marked one. */
inline maybe_mark(queue, position) {
    if
    :: !marked -> marked = true; place = queue; ahead = position
    :: true
    fi
}

#define ROOM (ring + global + next < MOST_READY)

inline turn() {
    do
    :: atomic { ROOM && !next -> next = true }
    :: atomic { ROOM && ring < SLOTS -> maybe_mark(ring_q, ring); ring++ }
    :: atomic { ROOM && ring == SLOTS -> queue_local() }
    :: atomic { ROOM -> maybe_mark(global_q, global); global++ }
    :: atomic { news < MOST_NEW && news + backlog < MOST_NEW + 1 -> maybe_mark(new_q, news); news++ }
    :: atomic { !long_waits -> maybe_mark(long_q, 0); long_waits = true }
    :: break
    od;
#ifndef WITHOUT_CHARGE
    used[lane % NONE] = used[lane % NONE] || lane != NONE
#endif
}

active proctype p() {
    byte n, i;
    do
    :: turn(); skip; d_step { tick() }
    od
}
