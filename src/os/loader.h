/* loader.h: what the dynamic loader knows. These calls take the lock of its list of objects, which
 * it does not hold while constructors and destructors run. */
#ifndef GORT_OS_LOADER_H
#define GORT_OS_LOADER_H

#include <stdbool.h>
#include <stdint.h>

/* The program or library that an address lies in. */
struct os_object {
    const char *path;
    uintptr_t base;     /* what the loader has added to the addresses in its file */
    const char *symbol; /* the exported function that holds the address, or NULL */
    uintptr_t symbol_start;
};

bool gort__os_object_at(uintptr_t address, struct os_object *object);
/* A number above 0 that rises whenever a library is loaded or unloaded. */
uint64_t gort__os_loader_generation(void);

/* An address in the first library whose file's name begins with `prefix`, or 0. */
uintptr_t gort__os_library_address(const char *prefix);

/* The exception, which takes no lock: the path of the library that is listed after the loader
 * itself, as the first to be opened usually is. It is NULL if there is none, or without glibc. If
 * that library is being closed, it may point anywhere. */
const char *gort__os_loader_first_addition(void);

#endif
