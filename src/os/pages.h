/* pages.h: guard markers, and other things done to many ranges of pages at once. */
#ifndef GORT_OS_PAGES_H
#define GORT_OS_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum page_advice {
    PAGES_DISCARD,  /* give them back; guard markers stay */
    PAGES_POPULATE, /* fault them in for writing (Linux 5.14) */
    PAGES_GUARD,    /* discard them and make access fault, splitting no mapping (Linux 6.13) */
    PAGES_UNGUARD,  /* remove guard markers */
};

/* Uses one system call where the kernel allows it. Returns how many ranges, from the first, took
 * the advice. The one after those may have taken it in part. */
size_t gort__os_advise(enum page_advice advice, const struct iovec *ranges, size_t count);
/* For where merely trying process_madvise draws a warning. */
void gort__os_advise_singly(void);

/* Whether reading the word at `address` would fault. The kernel tries it, so no signal comes. */
bool gort__os_would_fault(const void *address);

/* Maps fresh pages over part of a stack, which removes its guard markers. Only for a kernel that
 * has those: before Linux 6.12 a refusal would leave a hole. */
bool gort__os_renew(void *start, size_t size);

/* Leaves whole pages out of a core dump. It splits the mapping, and fails when that is refused. */
bool gort__os_omit_from_core(void *start, size_t size);
bool gort__os_keep_in_core(void *start, size_t size);

/* The kernel's list of the process's pages: a descriptor, or a negative errno. A process that
 * is not dumpable, as after setuid, may not open it. mincore would serve, but systemd's usual
 * filter kills a process that calls it. */
int gort__os_page_map_open(void);
void gort__os_page_map_close(int page_map);
/* How many bytes from `start` on lie in pages that hold nothing, in memory or in swap. */
size_t gort__os_untouched_size(int page_map, const char *start, size_t size);

/* How many bytes of a stack are in memory. It reads from the top, and stops after 256 pages that
 * hold nothing. */
size_t gort__os_stack_resident_size(int page_map, const char *bottom, size_t size);
/* Stores how many bytes are in memory in the mappings that are wanted, unless there is no /proc.
 * Any process may ask this, but the kernel goes through all its page tables to answer. */
void gort__os_weigh_mappings(bool (*is_wanted)(const void *start, size_t size), uint64_t *resident);

/* How many mappings the process may have. */
size_t gort__os_mapping_limit(void);

#endif
