/* shards.pml: the watcher goes to sleep while the shards are taken apart and nested again.
 *
 * Mirrors:  gort__poller_wait(), nap_while_apart(), review_locked(), take_apart(), nest(),
 *           gort__watcher_interrupt().
 *
 * Promise:  the watcher never sleeps for good on a root that holds no shards.
 * Bounds:   they are taken apart, and perhaps nested and taken apart again.
 * Ordering: sequentially consistent. */

#define AWAKE 0
#define IN_EPOLL 1
#define INTERRUPTED 2

byte state;
bool are_apart, in_root = true, bell, asleep;

active proctype watcher() {
    bool waits;
    do
    :: atomic { waits = (state == AWAKE); state = (waits -> IN_EPOLL : state) }
       do
       :: waits && are_apart -> waits = (state == IN_EPOLL); bell = (waits -> false : bell)
       :: else -> break
       od;
#ifndef WITHOUT_SECOND_LOOK
       waits = waits && state == IN_EPOLL;
#endif
       if
       :: waits ->
           asleep = true;
end:       atomic { bell -> bell = false; asleep = false }
       :: else
       fi;
       state = AWAKE
    od
}

inline take_apart() {
    are_apart = true;
    in_root = false;
#ifndef WITHOUT_INTERRUPTING
    atomic { rings = (state == IN_EPOLL); state = INTERRUPTED }
    bell = bell || rings
#endif
}

active proctype reviewer() {
    bool rings;
    take_apart();
    if
    :: in_root = true; are_apart = false; take_apart()
    :: skip
    fi
}

active proctype in_the_end() {
    timeout;
    assert(!asleep || in_root)
}
