#include "os/copies.h"

#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

__attribute__((used)) os_handler_list gort__os_handlers;

/* The type must change with the layout of struct os_handler. */
struct note {
    Elf64_Nhdr header;
    char name[8];
    int32_t distance; /* from here to the list */
};

static const struct note model = {{sizeof "gort", sizeof(int32_t), 1}, "gort", 0};

/* C cannot ask the linker for a distance, and an address would need a write to the note. */
__asm__(".pushsection .note.gort, \"a\", %note\n"
        ".balign 4\n"
        ".long 5, 4, 1\n"
        ".asciz \"gort\"\n"
        ".balign 4\n"
        ".long gort__os_handlers - .\n"
        ".popsection");

struct search {
    void (*visit)(os_handler_list *list, void *arg);
    void *arg;
};

static size_t padded(size_t size) {
    return (size + 3) & ~(size_t)3;
}

static void search_notes(const struct search *search, uintptr_t next, uintptr_t end) {
    while (next + sizeof model <= end) {
        const struct note *note = (const struct note *)next;
        if (memcmp(note, &model, offsetof(struct note, distance)) == 0) {
            uintptr_t list = (uintptr_t)&note->distance + (uintptr_t)(intptr_t)note->distance;
            search->visit((os_handler_list *)list, search->arg);
        }
        next += sizeof note->header + padded(note->header.n_namesz) + padded(note->header.n_descsz);
    }
}

static int search_object(struct dl_phdr_info *object, size_t size, void *search) {
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && segment->p_align == 4) {
            search_notes(search, start, start + segment->p_memsz);
        }
    }
    return 0;
}

void gort__os_each_copy(void (*visit)(os_handler_list *list, void *arg), void *arg) {
    dl_iterate_phdr(search_object, &(struct search){visit, arg});
}
