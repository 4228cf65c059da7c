/* process.h: what gort_run needs of a child process, beyond the public calls. */
#ifndef GORT_TOOLKIT_PROCESS_H
#define GORT_TOOLKIT_PROCESS_H

#include <gort.h>

/* Says that the program is not to outlive this process, even if that exits normally. */
void gort__process_bind(gort_process *p);

gort_duration gort__process_grace(const gort_process *p);

#endif
