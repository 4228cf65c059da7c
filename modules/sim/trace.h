/* trace.h: a run as a trace for Perfetto, under GORT_TRACE or gort_trace_start. */
#ifndef GORT_SIM_TRACE_H
#define GORT_SIM_TRACE_H

/* Writes the trace that the program has started, if it has, and otherwise the one that GORT_TRACE
 * asks for. For the end of the last run. */
void gort__sim_trace_finish(void);
/* For the end of any other run. */
void gort__sim_trace_end_run(void);

#endif
