/* watch.c: arming timers and registering descriptors, so that some thread is sure to notice them.
 * The timers of a caller with no P go to the first P. */
#include "sched/proc/watch.h"

#include "sched/proc/idle.h"

SIM_REPLACES void gort__timer_arm(struct g *self, struct timer *timer, timer_fn fire,
                                  int64_t when) {
    struct p *p = gort__p_of(self);
    if (p) {
        gort__timers_add(&p->timers, timer, fire, when);
        gort__keep_watch(p, when);
        return;
    }
    gort__timers_add(&gort__procs[0]->timers, timer, fire, when); /* no resize removes that one */
    gort__sched_lock();
    gort__keep_watch_locked(when);
    gort__sched_unlock();
}

SIM_REPLACES int gort__poller_add(int os_fd, uint32_t epoll_events, uint64_t token,
                                  poller_fn deliver) {
    int others = gort__poller_register(os_fd, epoll_events, token, deliver);
    if (others == 0) {
        gort__sched_lock();
        gort__keep_watch_locked(NEVER);
        gort__sched_unlock();
    }
    return others < 0 ? others : 0;
}
