/* threads.h: how many Ms there are, whether there should be another, and the reserve.
 *
 * Any goroutine may keep its M, by blocking, being preempted or locking itself to it. If new ones
 * took them all, nothing could run what would free them: a sleeper, a hook, a timer's function or
 * the relay of signals. So an M starts an ordinary goroutine only while a few others are spare.
 *
 * An M is spare if it is idle, or is running a P without starting such goroutines. The first few
 * also count before they exist. After those the creator keeps the reserve filled ahead of need, so
 * the program's limit and the system's are the same thing here. monitor/shortage.c lends the
 * reserve out when keeping it would stop the program. */
#ifndef GORT_SCHED_PROC_THREADS_H
#define GORT_SCHED_PROC_THREADS_H

#include "sched/state/sched.h"

/* A hint: whether the reserve would be whole after this many idle Ms were put to work. */
bool gort__threads_can_spare(int count);
/* For p's M, at each tick: whether it may start ordinary goroutines until the next. */
bool gort__threads_may_start(struct p *p);

/* Asks for an idle M, unless there is one beyond the reserve. */
void gort__threads_want_spare_locked(void);
/* The same, if threads are being used up by blocking rather than by filling the Ps. */
void gort__threads_anticipate_locked(void);
/* A new M is about to become idle. */
void gort__threads_arrived(void);
/* An M is ending with the goroutine that was locked to it. */
void gort__threads_lose_locked(const struct m *m);
/* Whether an M that has left the idle list may end. If so, it is no longer counted. */
bool gort__threads_retire_locked(const struct m *m);

/* The monitor's side. */
int gort__threads_in_reserve(void); /* how many are kept back now */
void gort__threads_lend_one(void);
bool gort__threads_are_plentiful(void);
void gort__threads_end_loans(void);
bool gort__threads_at_limit(void);
bool gort__threads_are_exhausted(void); /* that, or the system refuses more */
bool gort__threads_are_ending(void);    /* one is, which will make room for another */
int gort__threads_m_count(void);

/* The creator's side. */
enum thread_demand { DEMAND_NONE, DEMAND_ONE, DEMAND_OVER_LIMIT };
enum thread_demand gort__threads_demand(void);
/* Counts an M that is about to be created, or takes that back because the system has refused. */
void gort__threads_count_on_way(bool on_way);
void gort__threads_count_joined(void);
void gort__threads_count_main(void);
int gort__threads_limit(void);
/* Returns the old one. */
int gort__threads_set_limit(int limit);
void gort__threads_forget(void);

#endif
