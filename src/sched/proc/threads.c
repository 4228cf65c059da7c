/* threads.c: the count of Ms, the reserve, and the demand for another. */
#include "sched/proc/threads.h"

#include "sched/policy/supply.h"

enum {
    DEFAULT_THREAD_LIMIT = 10000,
    OWN_THREADS = 2, /* the monitor and the creator */
    /* So many Ms, beyond one for each P, count as spare before they exist. Most programs then make
     * no thread just for the reserve. */
    TAKEN_FOR_GRANTED = 6,
};

static struct threads {
    _Atomic int limit;  /* 0 for the default */
    _Atomic int ending; /* Ms that have decided to end, and have not been joined */
    _Atomic int lent;   /* the monitor's */

    /* Under sched.lock, though the atomic ones are also read without it. */
    _Atomic int m_count;  /* those that have not decided to end, M0 and one on its way included */
    _Atomic bool refused; /* the last attempt to create one failed */
    bool m_on_way;        /* created, and not yet idle */
} threads;

int gort__threads_limit(void) {
    int limit = load_relaxed(&threads.limit);
    return limit > 0 ? limit : DEFAULT_THREAD_LIMIT;
}

static int most_ms(void) {
    return gort__threads_limit() - OWN_THREADS + gort__sched.under_main;
}

bool gort__threads_at_limit(void) {
    return atomic_load(&gort__sched.thread_count) >= gort__threads_limit();
}

bool gort__threads_are_exhausted(void) {
    return gort__threads_at_limit() || load_relaxed(&threads.refused);
}

bool gort__threads_are_ending(void) {
    return atomic_load(&threads.ending) > 0;
}

int gort__threads_m_count(void) {
    return load_relaxed(&threads.m_count);
}

/* ---- The reserve ---- */

static int whole_reserve(void) {
    return gort__thread_reserve_for(load_relaxed(&threads.refused) ? load_relaxed(&threads.m_count)
                                                                   : most_ms());
}

int gort__threads_in_reserve(void) {
    int left = whole_reserve() - load_relaxed(&threads.lent);
    return left > 0 ? left : 0;
}

/* Those that are idle or taken for granted, if there were `m_count` in all. */
static int count_unused(int m_count) {
    int64_t granted = gort__earlier(most_ms(), gort__proc_count() + TAKEN_FOR_GRANTED) - m_count;
    return load_relaxed(&gort__sched.idle_m_count) +
           (granted > 0 && !load_relaxed(&threads.refused) ? (int)granted : 0);
}

bool gort__threads_can_spare(int count) {
    int reserve = gort__threads_in_reserve();
    int missing = reserve + count - count_unused(load_relaxed(&threads.m_count));
    if (likely(missing <= 0) || reserve == 0) {
        return true;
    }
    FOR_EACH_P(p) {
        missing -= load_relaxed(&p->m_is_in_reserve);
    }
    return missing <= 0;
}

/* The lock keeps two Ms from each counting the other as part of the reserve. */
bool gort__threads_may_start(struct p *p) {
    if (likely(count_unused(load_relaxed(&threads.m_count)) >= gort__threads_in_reserve())) {
        store_relaxed(&p->m_is_in_reserve, false);
        return true;
    }
    gort__sched_lock();
    store_relaxed(&p->m_is_in_reserve, false);
    bool may = gort__threads_can_spare(0);
    store_relaxed(&p->m_is_in_reserve, !may);
    gort__threads_want_spare_locked();
    gort__sched_unlock();
    return may;
}

void gort__threads_lend_one(void) {
    add_owned(&threads.lent, 1);
}

bool gort__threads_are_plentiful(void) {
    return count_unused(load_relaxed(&threads.m_count)) > whole_reserve();
}

void gort__threads_end_loans(void) {
    if (load_relaxed(&threads.lent) > 0) {
        store_relaxed(&threads.lent, 0);
    }
}

/* ---- Supply and demand ---- */

/* How many unused Ms to have: the reserve, one for the next need, and some in proportion to the
 * rest, which are likely to be needed while the next is being made. */
static int wanted_unused(int m_count) {
    return gort__threads_in_reserve() + 1 + m_count / 16;
}

static bool has_enough_locked(int m_count) {
    GORT_ASSERT_SCHED_LOCKED();
    return load_relaxed(&gort__sched.idle_m_count) > 0 &&
           count_unused(m_count) >= wanted_unused(m_count);
}

void gort__threads_want_spare_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    if (!gort__sched.spare_wanted && !has_enough_locked(load_relaxed(&threads.m_count))) {
        gort__sched.spare_wanted = true;
        gort__sched.wake_creator = true;
    }
}

void gort__threads_anticipate_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    if (load_relaxed(&threads.m_count) > gort__proc_count() && !gort__threads_at_limit()) {
        gort__threads_want_spare_locked();
    }
}

void gort__threads_arrived(void) {
    gort__sched_lock();
    threads.m_on_way = false;
    store_relaxed(&threads.refused, false);
    int m_count = load_relaxed(&threads.m_count);
    gort__sched.spare_wanted = count_unused(m_count) + 1 < wanted_unused(m_count);
    gort__sched.wake_creator |= gort__sched.spare_wanted;
    gort__sched_unlock();
}

void gort__threads_lose_locked(const struct m *m) {
    GORT_ASSERT_SCHED_LOCKED();
    atomic_fetch_add(&threads.ending, !m->is_main);
    add_owned(&threads.m_count, -1);
    gort__sched.wake_creator = true; /* it may have refused another M because there was this one */
}

bool gort__threads_retire_locked(const struct m *m) {
    GORT_ASSERT_SCHED_LOCKED();
    bool retires = !m->is_main && has_enough_locked(load_relaxed(&threads.m_count) - 1);
    add_owned(&threads.m_count, retires ? -1 : 0);
    atomic_fetch_add(&threads.ending, retires);
    return retires;
}

void gort__threads_count_on_way(bool on_way) {
    gort__sched_lock();
    threads.m_on_way = on_way;
    add_owned(&threads.m_count, on_way ? 1 : -1);
    if (!on_way) {
        store_relaxed(&threads.refused, true);
    }
    gort__sched_unlock();
}

void gort__threads_count_joined(void) {
    atomic_fetch_sub(&threads.ending, 1);
}

void gort__threads_count_main(void) {
    gort__sched_lock();
    add_owned(&threads.m_count, 1);
    gort__sched_unlock();
}

/* The limit never stands in the way of the only M. */
enum thread_demand gort__threads_demand(void) {
    gort__sched_lock();
    int m_count = load_relaxed(&threads.m_count);
    gort__sched.spare_wanted &= threads.m_on_way || !has_enough_locked(m_count);
    bool wanted = gort__sched.spare_wanted && !threads.m_on_way;
    bool allowed = !gort__threads_at_limit() || m_count == 0;
    gort__sched_unlock();
    return !wanted ? DEMAND_NONE : allowed ? DEMAND_ONE : DEMAND_OVER_LIMIT;
}

int gort__threads_set_limit(int limit) {
    int old = atomic_exchange(&threads.limit, limit);
    gort__note_wake(&gort__sched.creator_note);
    return old > 0 ? old : DEFAULT_THREAD_LIMIT;
}

void gort__threads_forget(void) {
    threads = (struct threads){0};
}
