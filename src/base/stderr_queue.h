/* stderr_queue.h: standard error, for those who must not wait for its reader.
 *
 * A stalled log collector would otherwise stop the monitor, and with it preemption. What cannot be
 * written now is kept in order. Where even that fails, a line says so later. All of it
 * is safe anywhere. */
#ifndef GORT_BASE_STDERR_QUEUE_H
#define GORT_BASE_STDERR_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void gort__stderr_queue_write(const char *text, size_t size);
/* Writes what it can of what was kept. Returns whether that was all. */
bool gort__stderr_queue_drain(void);
/* For the end of the process or the runtime: waits, until the reader takes nothing for a second. */
void gort__stderr_queue_finish(void);

#endif
