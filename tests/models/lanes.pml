/* lanes.pml: one P's choice of who runs next, against goroutines that do their worst.
 *
 * Mirrors:  gort__tick(), take_from(), gort__pick_woken(), gort__queue_in_ring(),
 *           gort__ring_has_room(), gort__lanes_refill(), gort__share_charge(), newest_first_ends(),
 *           pay_between_priorities(), gort__share_grant(), choose_priority(), least_used().
 *
 * Promise:  a goroutine that waits in any lane runs in the end, however the others wake each other,
 *           yield and spawn. This is a liveness property, and needs no assumption of fairness.
 * Bounds:   a ring of 2, up to 3 woken Gs and 3 new ones. A span has one or two turns, and every span
 *           costs the same. LANE_LONG stands for the lanes that are a plain queue, and one background
 *           G for the lower priorities. */

#define SLOTS 2
#define MOST_WOKEN 3
#define MOST_NEW 2
#define CREDIT 2

#define WOKEN 0
#define LONG 1
#define BACKLOG 2
#define NEW 3
#define NONE 4
#define BACKGROUND 5

/* The queues are counts. One G is marked: `place` is its queue, and `ahead` how many are nearer to the
 * front. In the newq the front is the bottom, which is served last. */
mtype = { nowhere, ring_q, rest_q, new_q, backlog_q, long_q, background_q };
mtype place = nowhere;
byte ahead;
byte ring, rest, news, backlog; /* `rest` is the part of LANE_WOKEN that is behind the ring */
bool next, long_waits, in_branch;
byte used[NONE], lane = NONE, newest_first, earned;
bool marked;

ltl everybody_runs { [] (place != nowhere -> <> (place == nowhere)) }

#ifdef WITHOUT_RING_AS_FRONT
#define RING_HAS_ROOM (ring < SLOTS)
#else
#define RING_HAS_ROOM (ring < SLOTS && rest == 0)
#endif

inline take_front(queue) {
    if
    :: place == queue && ahead == 0 -> place = nowhere
    :: place == queue && ahead > 0 -> ahead--
    :: else
    fi
}

inline refill() {
    do
    :: rest > 0 && ring < SLOTS ->
        if
        :: place == rest_q && ahead == 0 -> place = ring_q; ahead = ring
        :: else -> take_front(rest_q)
        fi;
        rest--; ring++
    :: else -> break
    od
}

inline charge() {
    if
#ifndef WITHOUT_CHARGE
    :: lane < NONE -> used[lane] = 1
#endif
    :: else
    fi;
#ifndef WITHOUT_EARNING
    earned = (place == background_q -> earned + 1 : 0);
#endif
    newest_first = newest_first + (lane == NEW);
    in_branch = in_branch || lane == BACKLOG;
    if
#ifndef WITHOUT_LEFTOVERS
    :: newest_first == 2 ->
        if
        :: place == new_q -> place = backlog_q; ahead = backlog + ahead
        :: else
        fi;
        backlog = backlog + news; news = 0
#endif
    :: else
    fi;
    newest_first = (news == 0 -> 0 : newest_first % 2);
    in_branch = in_branch && news > 0
}

#define IS_CANDIDATE(l) \
    (l == WOKEN && ring > 0 || l == NEW && news > 0 || l == BACKLOG && backlog > 0 && !in_branch || \
     l == LONG && long_waits)

inline least_used() {
    lane = NONE; n = 255;
    for (i : WOKEN .. NEW) {
        if
        :: IS_CANDIDATE(i) && used[i] < n -> lane = i; n = used[i]
        :: else
        fi
    };
    for (i : WOKEN .. NEW) { used[i] = (used[i] > n -> used[i] - n : 0) };
    n = 0; i = 0
}

inline tick() {
    refill();
    if
    :: next && RING_HAS_ROOM -> ring++
    :: next && !RING_HAS_ROOM -> rest++
    :: else
    fi;
    next = false;
    charge();
    if
    :: earned == CREDIT -> lane = BACKGROUND
    :: else -> least_used()
    fi;
    if
    :: lane == WOKEN -> ring--; take_front(ring_q)
    :: lane == NEW ->
        news--;
        if
        :: place == new_q && ahead == news -> place = nowhere; ahead = 0
        :: else
        fi
    :: lane == BACKLOG -> backlog--; take_front(backlog_q)
    :: lane == LONG -> long_waits = false; take_front(long_q)
    :: else -> earned = 0; take_front(background_q)
    fi
}

/* The G that has just joined a queue may be the marked one. */
inline maybe_mark(queue, position) {
    if
    :: !marked -> marked = true; place = queue; ahead = position
    :: true
    fi
}

#define ROOM (ring + rest + next < MOST_WOKEN)

inline turn() {
    do
    :: atomic { ROOM && !next -> next = true }
    :: atomic { ROOM && RING_HAS_ROOM -> maybe_mark(ring_q, ring); ring++ }
    :: atomic { ROOM -> maybe_mark(rest_q, rest); rest++ } /* as a thief moves it, or the ring is full */
    :: atomic { news < MOST_NEW && news + backlog < MOST_NEW + 1 -> maybe_mark(new_q, news); news++ }
    :: atomic { !long_waits -> maybe_mark(long_q, 0); long_waits = true }
    :: atomic { !marked -> marked = true; place = background_q }
    :: break
    od
}

active proctype p() {
    byte n, i;
    bool has_followed;
    do
    :: turn();
        if
        :: atomic { next && !has_followed -> next = false; /* it runs in its waker's time */
#ifndef WITHOUT_ENDING_CHAINS
            has_followed = true
#endif
            }
        :: atomic { has_followed = false; d_step { tick() } }
        fi
    od
}
