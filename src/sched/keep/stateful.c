/* stateful.c: judges an object by its thread-locals and its imports. */
#include "sched/keep/stateful.h"

#include <gort.h>

#include "os/imports.h"
#include "sched/keep/exceptions.h"
#include "sched/keep/word_cache.h"

/* Not flockfile, which an interpreter uses to read a line, and holds over no callback. */
static const char *const stateful_imports[] = {
    "pthread_mutex_",
    "pthread_rwlock_",
    "pthread_getspecific",
    "pthread_setspecific",
    "mtx_",
    "tss_",
    NULL,
};

/* What these keep for the thread is the exceptions in flight, which gort sees to. */
static const char *const cxx_runtimes[] = {
    "libstdc++.so", "libc++.so", "libc++abi.so", "libgcc_s.so", NULL,
};

static const char *const gort_libraries[] = {"libgort.so", "libgort-", NULL};
static const char *const gort_functions[] = {"gort_", NULL};

static enum object_kind examine(const struct os_image *image) {
    if (gort__os_image_holds(image, (uintptr_t)stateful_imports)) {
        return OBJECT_USES_GORT;
    }
    if (gort__os_image_names(image, DT_SONAME, cxx_runtimes)) {
        return OBJECT_STATELESS;
    }
    if (image->dynamic && gort__exceptions_are_hidden(image)) {
        return OBJECT_STATEFUL;
    }
    if (gort__os_image_names(image, DT_NEEDED, gort_libraries) ||
        gort__os_image_imports(image, gort_functions)) {
        return OBJECT_USES_GORT;
    }
    /* The loader has a lock of its own, and musl's is also its libc. */
    bool has_state = image->is_loader || image->is_program_with_tls ||
                     gort__os_image_locates_tls(image) ||
                     gort__os_image_imports(image, stateful_imports);
    return has_state ? OBJECT_STATEFUL : OBJECT_STATELESS;
}

/* No return address is the start of an object, so this is no frame's key. */
static uint64_t key_of(const struct os_image *image) {
    return image->start ^ image->stamp;
}

enum object_kind gort__object_kind_of(const struct os_image *image) {
    uint64_t kind = gort__word_cache_get(key_of(image));
    if (kind == 0) {
        kind = examine(image);
        gort__word_cache_put(key_of(image), kind);
    }
    return (enum object_kind)kind;
}

/* ---- Objects that the program has vouched for ---- */

/* Keys, from the first slot on. Relaxed: they publish nothing else. */
static _Atomic uint64_t allowed[1024];

bool gort__migration_is_allowed(const struct os_image *image) {
    uint64_t key;
    for (size_t i = 0; i < COUNT_OF(allowed) && (key = load_relaxed(&allowed[i])) != 0; i++) {
        if (key == key_of(image)) {
            return true;
        }
    }
    return false;
}

int gort_allow_migration(const void *code) {
    struct os_image image;
    gort__os_images_start();
    if (!gort__os_image_at((uintptr_t)code, &image)) {
        return -EINVAL;
    }
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&allowed[i], &found, key_of(&image)) ||
            found == key_of(&image)) {
            return 0;
        }
    }
    return -ENOMEM;
}
