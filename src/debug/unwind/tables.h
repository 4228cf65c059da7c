/* tables.h: libbacktrace's tables of names and lines, and the memory that they take.
 *
 * libbacktrace maps its memory, which is tens of megabytes, and has no call to give it back. So the
 * core has a private copy, whose mmap and munmap lead here (cmake/optional/unwinder.cmake).
 *
 * A set of tables covers the libraries of one generation of the loader. Reports share it, and it
 * goes once it is out of date and the last of them has ended. Nothing here waits, since a report
 * may begin in a signal handler while another is frozen half way. */
#ifndef GORT_DEBUG_UNWIND_TABLES_H
#define GORT_DEBUG_UNWIND_TABLES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct tables;

/* Returns a reference to this generation's, whose state `create` makes if there are none; or NULL.
 */
struct tables *gort__tables_get(uint64_t generation, void *(*create)(void));
void gort__tables_put(struct tables *tables);
/* Returns the state, and charges what the calling thread maps from now on to these tables. */
void *gort__tables_use(struct tables *tables);
/* No later report will be given any of those that there are now. */
void gort__tables_forget(void);

/* For libbacktrace. */
void *gort__tables_map(void *start, size_t size, int access, int flags, int fd, off_t offset);
int gort__tables_unmap(void *start, size_t size);

#endif
