/* core.h: keeping a core dump to the size of what is in use. */
#ifndef GORT_DEBUG_FATAL_CORE_H
#define GORT_DEBUG_FATAL_CORE_H

/* In the handler of a signal that is about to end the process. */
void gort__core_trim(void);

#endif
