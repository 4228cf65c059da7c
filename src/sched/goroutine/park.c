/* park.c: the waits that have a deadline or a context, or that block a plain thread. */
#include "sched/goroutine/park.h"

const struct wait_observer *_Atomic gort__wait_observer;

int64_t gort__wait_expire(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)self;
    struct g *g = CONTAINER_OF(timer, struct g, deadline);
    if (gort__wait_claim(g)) {
        g->result = -ETIMEDOUT;
        gort__g_list_append(woken, g);
    }
    return NEVER;
}

/* For a waiter that has claimed its own wait, and so never stops: undoes gort__wait_begin(). */
static void carry_on(struct g *self) {
    gort__g_move(self, G_WAITING, G_RUNNABLE);
    gort__g_move(self, G_RUNNABLE, G_RUNNING);
    if (self->m && !gort__p_of(self)) {
        gort__g_move(self, G_RUNNING, G_SYSCALL);
    }
    if (self->m && self->tied) {
        gort__keep_end(self);
    }
}

static void block_thread(struct g *self, int64_t deadline) {
    if (!gort__guest_sleep(self, deadline)) {
        if (gort__wait_claim(self)) {
            self->result = -ETIMEDOUT;
            carry_on(self);
            return;
        }
        gort__guest_sleep(self, NEVER); /* for the claimer, who is on the way */
    }
    gort__g_move(self, G_RUNNABLE, G_RUNNING);
}

/* If the P has no other work, this M is about to go idle, and will see to it then that the timer is
 * watched. Otherwise gort__timer_arm() must. */
static void park_until(struct g *self, int64_t deadline) {
    struct p *p = gort__p_of(self);
    if (p && !gort__p_has_work(p)) {
        gort__timers_add(&p->timers, &self->deadline, gort__wait_expire, deadline);
    } else {
        gort__timer_arm(self, &self->deadline, gort__wait_expire, deadline);
    }
    gort__switch_away(self);
    gort__timer_disarm(&self->deadline);
}

SIM_REPLACES void gort__park_slowly(struct g *self, int64_t deadline) {
    gort__racy();
    if (gort__cancelled(self) && gort__wait_cancel(self)) {
        carry_on(self);
    } else if (!self->m) {
        block_thread(self, deadline);
    } else if (deadline != NEVER) {
        park_until(self, deadline);
    } else {
        gort__switch_away(self);
    }
}
