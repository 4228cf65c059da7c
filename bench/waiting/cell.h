/* cell.h: the two halves of a cell on gort. They use nothing newer than gort 0.1, so that one
 * program can measure any release. */
#ifndef BENCH_CELL_H
#define BENCH_CELL_H

/* Begins the ledger's schedule, and returns once the foreground is keeping it. */
void foreground_start(const char *name);

/* Starts the ledger's crowd, which never ends. */
void background_start(const char *name);

#endif
