#include "os/images.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "os/pages.h"

#ifdef DLFO_STRUCT_HAS_EH_DBASE
enum { LISTS_ALL = false, MOST_LISTED = 256 }; /* only those that stay */
#else
enum { LISTS_ALL = true, MOST_LISTED = 1024 };
#endif

#ifdef __GLIBC__
enum { LIBC_UNLOADS = true };
#else
enum { LIBC_UNLOADS = false };
#endif

/* Linkers put the build ID straight after the headers, which give the size of every segment. */
enum { STAMPED_SIZE = 1024, LEAST_PAGE_SIZE = 4096 };

/* An entry is written once, before `ready`, and never removed. */
static struct listed {
    _Atomic bool ready;
    struct os_image image;
    char path[48]; /* the loader frees its own */
} list[MOST_LISTED];
static _Atomic size_t claimed_count;
static _Atomic bool lagging;

/* A park beneath a plug-in pays for this, so it only adds, and two words at a time. */
static uint64_t stamp_at(uintptr_t start) {
    typedef uint64_t pair __attribute__((vector_size(16)));
    const pair *pairs = (const pair *)(start - start % LEAST_PAGE_SIZE);
    pair sum = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < STAMPED_SIZE / sizeof *pairs; i += 4) {
        sum += (pairs[i] + pairs[i + 1]) + (pairs[i + 2] + pairs[i + 3]);
    }
    return (sum[0] * UINT64_C(0x9e3779b97f4a7c15) + sum[1]) * UINT64_C(0xd6e8feb86659fd93) | 1;
}

static bool is_still_loaded(const struct os_image *image) {
    return image->stamp == 0 || (!gort__os_would_fault((const void *)image->start) &&
                                 stamp_at(image->start) == image->stamp);
}

static bool find_listed(uintptr_t address, struct os_image *image) {
    size_t count = atomic_load(&claimed_count);
    for (size_t i = 0; i < count && i < MOST_LISTED; i++) {
        if (atomic_load(&list[i].ready) && gort__os_image_holds(&list[i].image, address) &&
            is_still_loaded(&list[i].image)) {
            *image = list[i].image;
            return true;
        }
    }
    return false;
}

static bool find_unlisted(uintptr_t address, struct os_image *image) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0) {
        return false;
    }
    *image = (struct os_image){.start = (uintptr_t)found.dlfo_map_start,
                               .end = (uintptr_t)found.dlfo_map_end,
                               .bias = found.dlfo_link_map->l_addr,
                               .dynamic = found.dlfo_link_map->l_ld,
                               .unwind_index = found.dlfo_eh_frame,
                               .path = found.dlfo_link_map->l_name,
                               .stamp = stamp_at((uintptr_t)found.dlfo_map_start)};
    return true;
#else
    (void)address, (void)image;
    atomic_store(&lagging, true);
    return false;
#endif
}

bool gort__os_image_at(uintptr_t address, struct os_image *image) {
    return find_listed(address, image) || find_unlisted(address, image);
}

struct os_image gort__os_libc_image(void) {
    struct os_image image;
    /* Any function would do that no allocator or sanitizer replaces. */
    bool is_apart = gort__os_image_at((uintptr_t)labs, &image) &&
                    !gort__os_image_holds(&image, getauxval(AT_PHDR));
    return is_apart ? image : (struct os_image){0};
}

/* ---- Making the list ---- */

static struct os_image describe(const struct dl_phdr_info *info, bool is_program) {
    struct os_image image = {.start = UINTPTR_MAX,
                             .bias = info->dlpi_addr,
                             .path = is_program ? program_invocation_name : info->dlpi_name};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = image.bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) { /* these are in order */
            image.start = start < image.start ? start : image.start;
            image.end = start + segment->p_memsz;
        } else if (segment->p_type == PT_DYNAMIC) {
            image.dynamic = (const Elf64_Dyn *)start;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            image.unwind_index = (const uint8_t *)start;
        }
        image.is_program_with_tls |= is_program && segment->p_type == PT_TLS;
    }
    image.is_loader = image.bias != 0 && image.bias == getauxval(AT_BASE);
    return image;
}

static void add_to_list(const struct os_image *image) {
    size_t index = atomic_fetch_add(&claimed_count, 1);
    if (index < MOST_LISTED) {
        struct listed *entry = &list[index];
        size_t length = strlen(image->path);
        size_t kept = length < sizeof entry->path ? length : sizeof entry->path - 1;
        memcpy(entry->path, image->path + length - kept, kept);
        entry->image = *image;
        entry->image.path = entry->path;
        atomic_store(&entry->ready, true);
    }
}

struct pass {
    bool past_program, past_loader;
};

/* The loader lists the program, and then what was loaded with it, itself included. Whatever dlopen
 * has added comes last. */
static int consider(struct dl_phdr_info *info, size_t size, void *arg) {
    (void)size;
    struct pass *pass = arg;
    bool is_program = !pass->past_program;
    struct os_image image = describe(info, is_program);
    bool is_gort = gort__os_image_holds(&image, (uintptr_t)list);
    bool stays = is_program || is_gort || !pass->past_loader || !LIBC_UNLOADS;
    bool has_room = atomic_load(&claimed_count) + !is_gort < MOST_LISTED; /* gort always does */
    pass->past_program = true;
    pass->past_loader |= image.is_loader;
    struct os_image known;
    if ((stays || LISTS_ALL) && has_room && image.end != 0 && !find_listed(image.start, &known)) {
        image.stamp = stays ? 0 : stamp_at(image.start);
        add_to_list(&image);
    }
    return 0;
}

void gort__os_images_start(void) {
    int errno_before = errno;
    atomic_store(&lagging, false);
    dl_iterate_phdr(consider, &(struct pass){.past_loader = getauxval(AT_BASE) == 0});
    errno = errno_before;
}

void gort__os_images_refresh(void) {
    if (LISTS_ALL) {
        gort__os_images_start();
    }
}

bool gort__os_images_lag(void) {
    return LISTS_ALL && atomic_load(&lagging);
}

/* ---- Asking the loader ---- */

struct search {
    uintptr_t address;
    struct os_image *image;
    int seen;
};

static int holds_address(struct dl_phdr_info *info, size_t size, void *arg) {
    (void)size;
    struct search *search = arg;
    *search->image = describe(info, search->seen++ == 0);
    return search->image->end != 0 && gort__os_image_holds(search->image, search->address);
}

bool gort__os_image_from_loader(uintptr_t address, struct os_image *image) {
    return dl_iterate_phdr(holds_address, &(struct search){address, image, 0}) != 0;
}
