/* memory.h: address space, straight from the kernel. */
#ifndef GORT_OS_MEMORY_H
#define GORT_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

size_t gort__os_page_size(void);
/* Zeroed memory that costs nothing until it is touched, even under mlockall; or NULL. */
void *gort__os_map(size_t size);
/* Whether that much could be mapped, and would cost nothing and count against nothing while it was
 * untouched. Not so under a limit on address space or data, strict overcommit or mlockall. */
bool gort__os_maps_for_free(size_t size);
/* This fails only where it would split a mapping, and the process may have no more. */
bool gort__os_unmap(void *start, size_t size);
/* Gives the pages back. They read as zero afterwards. */
void gort__os_discard(void *start, size_t size);
/* Makes any access fault. This splits the mapping. */
bool gort__os_protect(void *start, size_t size);
bool gort__os_unprotect(void *start, size_t size);
/* Asks for huge pages, or for none. */
void gort__os_prefer_huge_pages(void *start, size_t size, bool huge);

#endif
