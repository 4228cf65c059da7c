/* verdict.h: who keeps a P. The monitor describes each P whose goroutine has not switched, and is
 * told what to do about it. */
#ifndef GORT_SCHED_POLICY_VERDICT_H
#define GORT_SCHED_POLICY_VERDICT_H

#include "sched/policy/lane.h"

enum activity { THREAD_AT_WORK, THREAD_ASLEEP, THREAD_STARVED };

/* Times are from now. */
struct situation {
    /* The turn. */
    struct placing place; /* that it came from */
    turn_record turns;
    bool is_displaceable; /* it is background work, which runs only because nothing else could */
    int64_t running;      /* how long it has been seen to last: 0 if it has only just been seen */
    int64_t age;          /* how long ago it began, which may be well before it was seen */
    int64_t used;         /* the CPU time that it has had */
    int64_t in_call;      /* how long it has been seen in one announced call; -1 if it is in none */
    enum activity activity;

    /* The others. */
    bool work_waits;            /* here, or too long elsewhere */
    bool higher_priority_waits; /* some of that has a higher priority */
    int64_t fresh_work_in; /* until something will wait that has not used up a slice: 0 to NEVER */
    bool has_idle_p;       /* which will take whatever waits */
    bool is_overloaded;    /* detached threads want more CPU time than there is */
};

enum action {
    ACTION_LEAVE,
    ACTION_ASK,      /* to make way at its next call, or at the kernel's next tick */
    ACTION_TAKE,     /* the P now. The goroutine needs another at its next call or tick */
    ACTION_DETACH,   /* the same, but it may go on without one */
    ACTION_DISPLACE, /* as ACTION_TAKE, and no other background work starts until it has stopped */
};

struct ruling {
    enum action action;
    int64_t again_in; /* when the answer may change, or NEVER */
};

struct ruling gort__verdict(const struct situation *situation, int64_t slice);

/* The lanes of one priority whose goroutines have a better claim than a long turn at another. */
static inline uint32_t gort__preempting_lanes(enum priority waiting, enum priority running) {
    return waiting > running ? ~0U : waiting == running ? ~LANES_PAST_SLICE : 0;
}

/* Nobody knows whom a timer wakes until it fires, so it counts as the highest priority in use. */
static inline bool gort__timer_outranks(int64_t due_in, enum priority running,
                                        enum priority highest) {
    return due_in == 0 && running < highest;
}

/* Some of a P's work, as the monitor sees it. */
struct queue_sighting {
    int64_t waited; /* by the oldest, where that is known */
    uint64_t count;
    bool has_thread, has_switched; /* the P, since the last pass */
    bool could_displace;
};

/* Whether that work is a reason for other Ps to make way. Background work needs less of one. */
static inline bool gort__is_delayed(const struct queue_sighting *queue) {
    return queue->waited > IMBALANCE || !queue->has_thread ||
           (queue->could_displace && (queue->count > 1 || !queue->has_switched));
}

/* Whether to find out what a thread is doing, which was last done `unchecked` ago. */
bool gort__worth_probing(int64_t running, int64_t unchecked, bool work_waits);
/* A thread has had this much CPU time, or -1 if that is not known, in `period`. */
bool gort__is_plainly_at_work(int64_t used, int64_t period);
/* If it is not that: `asleep` is the kernel's word, or negative if there is none. */
enum activity gort__activity(int64_t used, int64_t period, int asleep);

/* Whether a goroutine that has been asked, and has computed for so long since its last signal, has
 * its P taken instead. It may have blocked the signal, or be in one long system call. */
static inline bool gort__signal_is_lost(int64_t unsignalled) {
    return unsignalled > SIGNAL_PATIENCE;
}

/* Whether background work goes on after a pause so long, though a displaced goroutine has not
 * stopped. It may have blocked, or have blocked the signal. `asleep` is as above. */
static inline bool gort__is_given_up_on(int64_t waited, int asleep) {
    return asleep > 0 || waited > (asleep < 0 ? SLOWEST_KERNEL_TICK : 4 * SIGNAL_PATIENCE);
}

/* Whether a signal lets a goroutine go on until the next. Code in libc often holds a lock, whose
 * waiters would then have to be noticed and handed off. */
static inline bool gort__is_postponed(bool is_in_libc, bool was_postponed) {
    return is_in_libc && !was_postponed;
}

/* The monitor's next sleep. It is least just after a hand-off, since blocking calls come in bursts.
 * `last` is 0 if every P was idle. */
int64_t gort__monitor_sleep(int64_t last, bool handed_off, int64_t slice);

#endif
