#include "os/objects.h"

#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/call.h"

struct listing {
    struct os_code *codes;
    size_t count;
};

static void read_build_id(const char *notes, size_t size, struct os_code *code) {
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
        const char *name = (const char *)(note + 1);
        const uint8_t *id = (const uint8_t *)name + ((note->n_namesz + 3) & ~3U);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp(name, "GNU", 4) == 0) {
            for (size_t i = 0; i < note->n_descsz && 2 * i + 2 < sizeof code->build_id; i++) {
                snprintf(code->build_id + 2 * i, 3, "%02x", id[i]);
            }
        }
        at = (size_t)((const char *)id - notes) + ((note->n_descsz + 3) & ~3U);
    }
}

static int list_object(struct dl_phdr_info *info, size_t size, void *arg) {
    (void)size;
    struct listing *listing = arg;
    struct os_code code = {0};
    bool is_program = listing->count == 0;
    if (!is_program || readlink("/proc/self/exe", code.path, sizeof code.path - 1) < 0) {
        snprintf(code.path, sizeof code.path, "%s",
                 is_program ? program_invocation_name : info->dlpi_name);
    }
    const Elf64_Phdr *end = info->dlpi_phdr + info->dlpi_phnum;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < end; segment++) {
        const char *start = (const char *)(info->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE && segment->p_align == 4) {
            read_build_id(start, segment->p_memsz, &code);
        }
    }
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < end; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) {
            continue;
        }
        struct os_code *codes = realloc(listing->codes, (listing->count + 1) * sizeof code);
        if (!codes) {
            return -ENOMEM;
        }
        code.start = info->dlpi_addr + segment->p_vaddr;
        code.end = code.start + segment->p_memsz;
        code.file_offset = segment->p_offset;
        listing->codes = codes;
        codes[listing->count++] = code;
    }
    return 0;
}

struct os_code *gort__os_code_list(size_t *count) {
    int errno_before = errno;
    struct listing listing = {0};
    if (dl_iterate_phdr(list_object, &listing) != 0) {
        free(listing.codes);
        listing = (struct listing){0};
    }
    errno = errno_before;
    *count = listing.count;
    return listing.codes;
}
