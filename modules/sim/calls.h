/* calls.h: what surrounds every call that the program makes. */
#ifndef GORT_SIM_CALLS_H
#define GORT_SIM_CALLS_H

#include <stdbool.h>
#include <stdint.h>

/* What a step is about: the address of a channel, a lock or the like, a gort_fd, or one of these.
 */
enum {
    OBJECT_NONE,
    OBJECT_QUIET,   /* it is no step, so that adding or removing one leaves a run as it was */
    OBJECT_PRIVATE, /* it concerns only the caller */
    OBJECT_SPAWN,   /* it starts a goroutine */
    OBJECT_ANY,
};

#define NO_RESULT INT64_MIN

/* Any other goroutine may run during either. `site` is the call's return address. */
void gort__sim_call_begin(const char *call, uintptr_t object, const void *site);
void gort__sim_call_end(const char *call, uintptr_t object, const void *site, int64_t result);

/* kernel.c: what a call on this gort_fd is about, and whether its host has crashed. */
uintptr_t gort__sim_fd_object(int64_t fd);
bool gort__sim_fd_is_lost(int64_t fd);

/* keys.c: gort_key_new, for a call at `site`. */
int gort__sim_key_new(uint32_t *key, void (*destructor)(void *), const void *site);
/* keys.c: `key` is about to be freed, and must not be given to a later run. */
void gort__sim_key_forget(uint32_t key);

#endif
