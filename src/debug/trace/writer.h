/* writer.h: the thread that empties the rings, into a trace, the flight recorder, or both.
 *
 *     the Ps  ->  ring.c  ->  the writer  ->  timeline.c  ->  file.c
 *                                         ->  history.c   ->  timeline.c, when asked
 *
 * It is a thread of its own, so a slow disk or a held libc lock delays nobody else. It alone
 * touches timelines and the history: others send it orders. It lives while either of the two is on.
 */
#ifndef GORT_DEBUG_TRACE_WRITER_H
#define GORT_DEBUG_TRACE_WRITER_H

#include <stdbool.h>
#include <stdint.h>

struct order {
    enum { START_TRACE, STOP_TRACE, START_FLIGHT, WRITE_FLIGHT, STOP_FLIGHT } what;
    const char *path;
    int64_t window;
};

/* Outside the runtime. It blocks until the order is carried out, and returns what the public
 * function of that name does. */
int gort__writer_order(struct order order);
/* False in the child of a fork, too. */
bool gort__writer_is_alive(void);

#endif
