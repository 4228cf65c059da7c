/* objects.h: the program and the libraries that are loaded, for profiles. */
#ifndef GORT_OS_OBJECTS_H
#define GORT_OS_OBJECTS_H

#include <stddef.h>
#include <stdint.h>

/* An executable segment of one. */
struct os_code {
    uintptr_t start, end;
    uint64_t file_offset;
    char build_id[65]; /* in hexadecimal, or empty */
    char path[512];
};

/* Takes the loader's lock. Returns an array from malloc, the program's code first, or NULL. */
struct os_code *gort__os_code_list(size_t *count);

#endif
