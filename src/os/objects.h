/* objects.h: the program and the libraries that are loaded, for profiles. */
#ifndef GORT_OS_OBJECTS_H
#define GORT_OS_OBJECTS_H

#include <stddef.h>
#include <stdint.h>

/* An executable segment of one. */
struct os_code {
    uintptr_t start, end;
    uint64_t file_offset;
    const uint8_t *unwind_index; /* the object's .eh_frame_hdr, or NULL */
    char build_id[65];           /* in hexadecimal, or empty */
    char path[512];
};

/* Takes the loader's lock. Returns an array from malloc, the program's code first, or NULL. */
struct os_code *gort__os_code_list(size_t *count);

/* The .eh_frame_hdr of the object whose code is running at `pc`, or NULL. It takes no lock.
 * Only glibc 2.35 and later can tell us that. Elsewhere the answer is from the list that
 * gort__os_unwind_prepare() last made. Those are kept until gort__os_unwind_forget(). */
const uint8_t *gort__os_unwind_index(uintptr_t pc);
void gort__os_unwind_prepare(void);
void gort__os_unwind_forget(void);

#endif
