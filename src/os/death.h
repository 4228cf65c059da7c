/* death.h: what is done last in a process that is ending abnormally. */
#ifndef GORT_OS_DEATH_H
#define GORT_OS_DEATH_H

/* If set, it is called first. It must be async-signal-safe, and not wait for ever. */
extern __attribute__((visibility("hidden"))) void (*_Atomic gort__os_death_observer)(void);

/* Calls that, and has the children follow the process (children.h). The caller then ends it.
 * Several threads may call this, and one may do so twice. */
void gort__os_prepare_to_die(void);

#endif
