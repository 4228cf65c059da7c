/* imports.h: what a loaded object has asked of the loader and offered to it, which stripping does
 * not remove.
 *
 * Nothing here takes a lock or allocates. A list of prefixes ends with NULL. */
#ifndef GORT_OS_IMPORTS_H
#define GORT_OS_IMPORTS_H

#include "os/images.h"

/* Whether it uses a function or variable of another object whose name begins with one of these. */
bool gort__os_image_imports(const struct os_image *image, const char *const *prefixes);

/* The same for its own name, if `tag` is DT_SONAME, or those of its libraries, if DT_NEEDED. */
bool gort__os_image_names(const struct os_image *image, int64_t tag, const char *const *prefixes);

/* Whether the loader has had to tell it where a thread-local is. */
bool gort__os_image_locates_tls(const struct os_image *image);

/* The address of a function that it defines and exports, or 0. Unlike dlsym, this does not wait for
 * a dlopen, whose constructors may be waiting for the caller. It needs a GNU hash table. */
uintptr_t gort__os_image_function(const struct os_image *image, const char *name);
/* The other way about: the name of the export that holds an address, and its start; or NULL. */
const char *gort__os_image_export_at(const struct os_image *image, uintptr_t address,
                                     uintptr_t *start);

#endif
