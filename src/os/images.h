/* images.h: which loaded object, the program or a library, holds an address.
 *
 * Asking takes no lock, so it is safe in a signal handler and inside the runtime. Only glibc 2.35
 * and later can answer that way. Elsewhere the answer is from a list of our own, which lacks what
 * has been loaded since it was last refreshed. */
#ifndef GORT_OS_IMAGES_H
#define GORT_OS_IMAGES_H

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>

struct os_image {
    uintptr_t start, end;
    uintptr_t bias;              /* what the loader has added to the addresses in its file */
    const Elf64_Dyn *dynamic;    /* or NULL */
    const uint8_t *unwind_index; /* its .eh_frame_hdr, or NULL */
    const char *path;            /* perhaps only the end of it */
    /* 0 if it stays loaded for as long as gort does. Otherwise a hash of its headers and build ID,
     * which tells it from any other object that has had its addresses. */
    uint64_t stamp;
    bool is_loader;
    bool is_program_with_tls; /* no relocation betrays a program's own thread-locals */
};

static inline bool gort__os_image_holds(const struct os_image *image, uintptr_t address) {
    return address - image->start < image->end - image->start;
}

/* The object must stay loaded meanwhile, as one with a frame on the caller's stack does. */
bool gort__os_image_at(uintptr_t address, struct os_image *image);

/* The C library, or zeros if that is part of the program. */
struct os_image gort__os_libc_image(void);

/* False in a static program. */
static inline bool gort__os_has_loader(void) {
    return getauxval(AT_BASE) != 0;
}

/* Takes the lock of the loader's list, and so misses nothing and gives the whole path. */
bool gort__os_image_from_loader(uintptr_t address, struct os_image *image);

/* These two may take the loader's lock, but allocate nothing. */
void gort__os_images_start(void);
void gort__os_images_refresh(void);
/* Whether some question since the last refresh may have gone unanswered for want of another. */
bool gort__os_images_lag(void);

#endif
