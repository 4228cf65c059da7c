/* sched.h: what all Ms and Ps share. */
#ifndef GORT_SCHED_STATE_SCHED_H
#define GORT_SCHED_STATE_SCHED_H

#include "sched/state/m.h"
#include "sched/state/p.h"

enum watcher_state { WATCHER_AWAKE, WATCHER_ON_FUTEX, WATCHER_IN_EPOLL, WATCHER_INTERRUPTED };

struct sched {
    /* Each of these groups is read often, and has lines of its own. The first hardly changes. */
    OWN_CACHE_LINE _Atomic int proc_count;
    _Atomic int most_procs; /* the highest that proc_count has been */
    _Atomic bool resizing;
    _Atomic bool thread_wanted;     /* a P is idle only for want of an M */
    bool under_main;                /* the program called gort_main */
    _Atomic int displaceable_count; /* the Ps whose spans are displaceable */
    /* The priorities in use, so that nobody looks at the others' lanes (proc/priority.h). */
    _Atomic uint8_t lowest, highest;
    _Atomic bool background_is_in_use; /* even while it is paused */

    /* Whether a P is idle with no spinner, and a thread may be had. It changes far less often than
     * the counts that it sums up, and is read at each spawn and wake-up. */
    OWN_CACHE_LINE _Atomic bool spinner_wanted;

    /* These change as Ps go idle or wake. */
    OWN_CACHE_LINE _Atomic int idle_p_count;
    _Atomic int spinning_count;
    _Atomic int idle_m_count; /* under the lock: idle_ms, and the watcher until it is given a P */
    _Atomic int64_t watching_until; /* when the watcher will wake unasked; 0 if there is none */

    OWN_CACHE_LINE _Atomic uint64_t active_ps[MAX_PROCS / 64]; /* written under the lock */

    /* Under the lock, though the atomic ones are also read without it, as hints. */
    OWN_CACHE_LINE struct lock lock;
    struct g_list throttled;      /* see detached.h */
    bool displace_wanted;         /* an idle M is to take a P from background work */
    int displaced_count;          /* how many goroutines run on, having lost a P so */
    _Atomic int64_t displaced_at; /* when the pause began, or 0 if there is none */
    _Atomic uint64_t stops_without_p;
    struct p *idle_ps;
    struct list idle_ms;         /* the warmest first */
    struct m *watcher;           /* the idle M that sleeps in the poller until the next timer */
    bool spare_wanted;           /* there will soon be a use for an idle M */
    _Atomic bool exiting;        /* gort_runtime_stop is ending the threads */
    _Atomic bool monitor_asleep; /* until a P is put to work */

    /* Wake-ups that gort__sched_unlock() is to make. */
    struct m *ms_to_wake;
    bool yields_cpu; /* the caller is about to sleep, so the last M that it chose gets its CPU */
    bool wake_watcher, wake_monitor, wake_creator;
    struct note monitor_note, creator_note;

    /* How to wake the watcher (poller.c). */
    OWN_CACHE_LINE _Atomic uint32_t watcher_state;
    int watcher_fd;

    OWN_CACHE_LINE _Atomic(struct m *) all_ms; /* only grows; skip those whose thread_id is 0 */
    _Atomic int thread_count;                  /* the runtime's own, which excludes gort_main's */
    _Atomic uint64_t issued_ids;
    struct counters counters;       /* for callers without a P, which add atomically */
    struct countdown countdown;     /* likewise */
    _Atomic uint64_t time_at_limit; /* the monitor's */

    /* From here on, fields outlive gort_runtime_stop. */
    _Atomic int stuck_guest_count; /* plain threads that only another call into gort can wake */
};

extern INTERNAL struct sched gort__sched;

static inline void gort__sched_lock(void) {
    gort__lock(&gort__sched.lock, RANK_SCHED);
}

#define GORT_ASSERT_SCHED_LOCKED() GORT_ASSERT(gort__lock_held(&gort__sched.lock, RANK_SCHED))

/* Then wakes whoever was chosen under the lock, who would otherwise find it held. */
void gort__sched_unlock(void);

/* After any change to what sched.spinner_wanted sums up. gort__sched_unlock() does it too. */
void gort__review_spinner_wanted(void);

/* Ends the watcher's present wait, or else its next. */
void gort__watcher_interrupt(void);

static inline int gort__proc_count(void) {
    return load_acquire(&gort__sched.proc_count);
}

/* Inside the runtime: the caller's P, or NULL. */
ALWAYS_INLINE struct p *gort__p_of(const struct g *self) {
    return likely(self->m) ? load_relaxed(&self->m->p) : NULL;
}

/* Adds to one of struct counters: the caller's P's, or else the shared one. */
#define GORT_COUNT(self, counter, delta) GORT_COUNT_ON(gort__p_of(self), counter, delta)
#define GORT_COUNT_ON(own_p, counter, delta)                        \
    do {                                                            \
        struct p *counting_p = (own_p);                             \
        if (likely(counting_p)) {                                   \
            add_owned(&counting_p->counters.counter, delta);        \
        } else {                                                    \
            atomic_fetch_add(&gort__sched.counters.counter, delta); \
        }                                                           \
    } while (0)

/* How many Ps are neither idle nor looking for work. It is only a hint. */
static inline int gort__busy_p_count(void) {
    return gort__proc_count() - load_relaxed(&gort__sched.idle_p_count) -
           load_relaxed(&gort__sched.spinning_count);
}

#define FOR_EACH_P(name)                                                                      \
    for (struct p **next_p = gort__procs, **end_of_ps = next_p + gort__proc_count(), *(name); \
         next_p < end_of_ps && ((name) = *next_p); next_p++)

/* A P that is not active is idle, and has neither work nor timers. Whoever looks for those passes
 * it over, without touching its memory. The first P is always active. */
static inline bool gort__p_is_active(int id) {
    return load_relaxed(&gort__sched.active_ps[id / 64]) >> id % 64 & 1;
}

#define FOR_EACH_ACTIVE_P(name) FOR_EACH_P(name) if (gort__p_is_active((int)(next_p - gort__procs)))

/* Each of the active Ps in turn, for a caller that keeps its place in *id. */
static inline struct p *gort__next_active_p(uint32_t *id) {
    uint32_t count = (uint32_t)gort__proc_count();
    do {
        *id = *id + 1 < count ? *id + 1 : 0;
    } while (*id != 0 && !gort__p_is_active((int)*id));
    return gort__procs[*id];
}

/* Those in use, from the highest down. */
#define FOR_EACH_PRIORITY(name)                                         \
    for (enum priority(name) = load_relaxed(&gort__sched.highest) + 1U, \
              lowest_in_use = load_relaxed(&gort__sched.lowest);        \
         (name)-- > lowest_in_use;)

/* Changes whenever a goroutine starts to run, or parks without a P. */
static inline uint64_t gort__switch_count(void) {
    uint64_t sum = load_relaxed(&gort__sched.stops_without_p);
    FOR_EACH_P(p) {
        sum += load_relaxed(&p->switches);
    }
    return sum;
}

#define FOR_EACH_M(name)                                                \
    for (struct m * (name) = load_acquire(&gort__sched.all_ms); (name); \
         (name) = (name)->next_in_all)

#endif
