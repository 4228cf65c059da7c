/* exceptions.c: finds each thread's record in a C++ runtime that came late. */
#include "sched/keep/exceptions.h"

#include <string.h>

#include "base/race.h"
#include "os/imports.h"
#include "os/loader.h"
#include "os/pages.h"
#include "sched/state/sched.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
WEAK_IMPORT struct exceptions *__cxa_get_globals(void);

/* Its unique symbols keep it loaded for good, and so a thread's record stays where it is. */
static const char *const libstdcxx[] = {"libstdc++.so", NULL};
static const char *const personality[] = {"__gxx_personality_v0", NULL};

/* How many signs of new C++ code there have been. A thread that finds an object in the word cache
 * does not examine it, but sees the count that examining it raised. */
static _Atomic uint64_t sign_count;
static const char *_Atomic first_addition;

static THREAD_LOCAL struct {
    uint64_t sign_count;             /* when it last looked */
    const struct exceptions *record; /* or NULL */
} own;

static void ask_to_look(struct m *m) {
    atomic_fetch_or(&m->attention, M_NEW_CODE);
}

static void take_as_sign(void) {
    atomic_fetch_add(&sign_count, 1);
    FOR_EACH_M(m) {
        ask_to_look(m);
    }
}

void gort__exceptions_set_up(struct m *m) {
    m->exceptions = __cxa_get_globals ? __cxa_get_globals() : &m->no_exceptions;
    if (atomic_load(&sign_count) != own.sign_count) {
        ask_to_look(m);
    }
}

bool gort__exceptions_are_hidden(const struct os_image *image) {
    if (__cxa_get_globals) {
        return false;
    }
    if (gort__os_image_names(image, DT_NEEDED, libstdcxx)) {
        take_as_sign();
        return false;
    }
    return gort__os_image_imports(image, personality) ||
           gort__os_image_function(image, personality[0]);
}

/* A program may also open libstdc++ and call it through dlsym, with no frame of C++ beneath a park.
 * Without the loader's lock we can see that only of the first library that it opens. */
static void notice_first_addition(void) {
    enum { PAGE = 4096 };
    const char *path = gort__os_loader_first_addition();
    if (unlikely(path != load_relaxed(&first_addition))) {
        if (path && !gort__os_would_fault(path) &&
            memmem(path, strnlen(path, PAGE - (uintptr_t)path % PAGE), libstdcxx[0],
                   strlen(libstdcxx[0]))) {
            take_as_sign();
        }
        atomic_store(&first_addition, path);
    }
}

bool gort__exceptions_hold_thread(void) {
    if (__cxa_get_globals) {
        return false;
    }
    notice_first_addition();
    if (unlikely(load_relaxed(&sign_count) != own.sign_count)) {
        ask_to_look(gort__current_m());
        return true;
    }
    return own.record && (own.record->caught || own.record->uncaught_count > 0);
}

void gort__exceptions_look(struct m *m) {
    int errno_before = errno;
    atomic_fetch_and(&m->attention, ~(unsigned)M_NEW_CODE);
    own.sign_count = atomic_load(&sign_count);
    gort__os_images_refresh();
    struct os_image image;
    if (!own.record && gort__os_image_at(gort__os_library_address(libstdcxx[0]), &image)) {
        uintptr_t get_record = gort__os_image_function(&image, "__cxa_get_globals");
        own.record = get_record ? ((struct exceptions * (*)(void)) get_record)() : NULL;
    }
    errno = errno_before;
}
