#include "os/death.h"

#include <stdatomic.h>

#include "os/children.h"

void (*_Atomic gort__os_death_observer)(void);

/* For a static program that starts no child, and so does not link children.c. */
__attribute__((weak)) void gort__os_children_end(void) {}

void gort__os_prepare_to_die(void) {
    void (*observer)(void) = atomic_load(&gort__os_death_observer);
    if (observer) {
        observer();
    }
    gort__os_children_end();
}
