#include "os/loader.h"

#include <link.h>
#include <stddef.h>
#include <string.h>

#include "os/imports.h"

/* dladdr would wait for the constructors of a dlopen, and those may be waiting for the caller. */
bool gort__os_object_at(uintptr_t address, struct os_object *object) {
    struct os_image image;
    if (!gort__os_image_from_loader(address, &image)) {
        return false;
    }
    *object = (struct os_object){.path = image.path, .base = image.bias};
    object->symbol = gort__os_image_export_at(&image, address, &object->symbol_start);
    return true;
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *generation) {
    (void)size;
    *(uint64_t *)generation += info->dlpi_adds + info->dlpi_subs;
    return 1;
}

uint64_t gort__os_loader_generation(void) {
    uint64_t generation = 1;
    dl_iterate_phdr(read_generation, &generation);
    return generation;
}

struct library_search {
    const char *prefix;
    uintptr_t address;
};

static int match_library(struct dl_phdr_info *info, size_t size, void *arg) {
    (void)size;
    struct library_search *search = arg;
    const char *slash = info->dlpi_name ? strrchr(info->dlpi_name, '/') : NULL;
    if (slash && strncmp(slash + 1, search->prefix, strlen(search->prefix)) == 0) {
        search->address = (uintptr_t)info->dlpi_phdr;
    }
    return search->address != 0;
}

uintptr_t gort__os_library_address(const char *prefix) {
    struct library_search search = {prefix, 0};
    dl_iterate_phdr(match_library, &search);
    return search.address;
}

/* The list that debuggers read never changes as far as the loader's own entry. */
__attribute__((no_sanitize("thread", "address"))) const char *gort__os_loader_first_addition(void) {
#ifdef __GLIBC__
    uintptr_t loader = _r_debug.r_ldbase;
    for (const struct link_map *map = loader ? _r_debug.r_map : NULL; map; map = map->l_next) {
        if (map->l_addr == loader) {
            const struct link_map *next = __atomic_load_n(&map->l_next, __ATOMIC_ACQUIRE);
            return next ? next->l_name : NULL;
        }
    }
#endif
    return NULL;
}

#ifdef GORT_SUPPLY_FIND_OBJECT /* see cmake/optional/unwinder.cmake */

/* The start of glibc's struct dl_find_object. The unwinder reads only the last of these. */
struct found_object {
    unsigned long long flags;
    void *map_start, *map_end, *link_map, *eh_frame_header;
};

struct search {
    uintptr_t address;
    struct found_object *result;
};

static int search_object(struct dl_phdr_info *info, size_t size, void *arg) {
    (void)size;
    struct search *search = arg;
    bool found = false;
    search->result->eh_frame_header = NULL;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        found |= segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME) {
            search->result->eh_frame_header = (void *)start;
        }
    }
    return found;
}

__attribute__((weak)) int _dl_find_object(void *address, struct found_object *result) {
    return dl_iterate_phdr(search_object, &(struct search){(uintptr_t)address, result}) ? 0 : -1;
}

#endif
