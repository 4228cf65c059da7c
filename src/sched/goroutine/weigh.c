#include "sched/goroutine/weigh.h"

#include "os/tasks.h"

/* For how long since the last call the kernel has run others on this thread's CPU. If the thread
 * has also slept there is no telling, and it is taken to be none. */
static int64_t time_withheld(struct m *m, int64_t now) {
    struct thread_usage before = m->weighed;
    m->weighed = (struct thread_usage){now, gort__os_thread_cpu_time(load_relaxed(&m->thread_id)),
                                       gort__os_thread_sleeps()};
    bool can_tell =
        before.at != 0 && m->weighed.cpu_time >= 0 && m->weighed.sleeps == before.sleeps;
    return can_tell ? (now - before.at) - (m->weighed.cpu_time - before.cpu_time) : 0;
}

/* Only a turn that began at a reading of the clock can be weighed. Ticks come after every turn
 * while turns are long, so a heavy G is soon found out. A light one must not be sent to wait behind
 * those because the host was busy, and it is among them that time_withheld() is called often. */
void gort__weigh_turn(const struct p *p, struct g *self) {
    if (load_relaxed(&p->switches) != p->lanes.first_switch) {
        return;
    }
    int64_t now = gort__os_now();
    int64_t turn = now - p->lanes.charged_at;
    bool is_heavy = turn >= HEAVY_TURN;
    if (is_heavy) {
        int64_t withheld = time_withheld(self->m, now);
        is_heavy = turn - withheld >= HEAVY_TURN || load_relaxed(&self->heavy);
    }
    store_relaxed(&self->heavy, is_heavy);
}
