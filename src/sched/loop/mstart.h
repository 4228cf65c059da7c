/* mstart.h: making an M's record, and preparing a thread to be that M. */
#ifndef GORT_SCHED_LOOP_MSTART_H
#define GORT_SCHED_LOOP_MSTART_H

#include "sched/state/sched.h"

/* Before the first M: notes the process's signal mask, which every M is to have. */
void gort__ms_start(void);
/* After the last has been joined. */
void gort__ms_stop(void);

/* Returns a new record, which is in sched.all_ms, or NULL. */
struct m *gort__m_new(void);

/* On the thread itself, first and last. */
void gort__m_set_up(struct m *m);
void gort__m_tear_down(struct m *m);

#endif
