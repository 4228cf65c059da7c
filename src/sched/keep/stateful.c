/* stateful.c: judges an object by its thread-locals and its imports. */
#include "sched/keep/stateful.h"

#include <gort.h>
#include <string.h>

#include "sched/keep/exceptions.h"
#include "sched/keep/memo.h"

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

static bool begins_with_any(const char *name, const char *const *prefixes) {
    while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0) {
        prefixes++;
    }
    return *prefixes != NULL;
}

/* ---- Reading the dynamic section ---- */

static uint64_t number_of(const struct os_image *image, int64_t tag) {
    const Elf64_Dyn *entry = image->dynamic;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc adds the bias in place, where it can write, and musl never does. */
static const void *table_of(const struct os_image *image, int64_t tag) {
    uintptr_t address = number_of(image, tag);
    return (const void *)(gort__os_image_holds(image, address) ? address : address + image->bias);
}

static bool names_any(const struct os_image *image, int64_t tag, const char *const *prefixes) {
    const char *strings = table_of(image, DT_STRTAB);
    for (const Elf64_Dyn *entry = image->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag && begins_with_any(strings + entry->d_un.d_val, prefixes)) {
            return true;
        }
    }
    return false;
}

static bool is_for_thread_local(uint64_t type) {
#ifdef __x86_64__
    return type == R_X86_64_DTPMOD64 || type == R_X86_64_TPOFF64 || type == R_X86_64_TLSDESC;
#else
    return type == R_AARCH64_TLS_DTPMOD || type == R_AARCH64_TLS_TPREL || type == R_AARCH64_TLSDESC;
#endif
}

struct needs {
    bool gort, thread_state;
};

/* The first `skipped` relocations name no symbol. */
static void add_needs(struct needs *needs, const struct os_image *image, int64_t table_tag,
                      int64_t size_tag, size_t skipped) {
    const char *strings = table_of(image, DT_STRTAB);
    const Elf64_Sym *symbols = table_of(image, DT_SYMTAB);
    const Elf64_Rela *relocations = table_of(image, table_tag);
    size_t count = number_of(image, size_tag) / sizeof *relocations;
    for (size_t i = skipped; i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        needs->thread_state |= is_for_thread_local(ELF64_R_TYPE(relocations[i].r_info));
        if (symbol->st_shndx == SHN_UNDEF && symbol->st_name != 0) {
            needs->gort |= begins_with_any(strings + symbol->st_name, gort_functions);
            needs->thread_state |= begins_with_any(strings + symbol->st_name, stateful_imports);
        }
    }
}

static enum nature examine(const struct os_image *image) {
    if (gort__os_image_holds(image, (uintptr_t)stateful_imports)) {
        return NATURE_USES_GORT;
    }
    /* The loader has a lock of its own, and musl's is also its libc. */
    struct needs needs = {.thread_state = image->is_loader || image->is_program_with_tls};
    if (image->dynamic) {
        if (names_any(image, DT_SONAME, cxx_runtimes)) {
            return NATURE_STATELESS;
        }
        if (gort__exceptions_are_hidden(image)) {
            return NATURE_STATEFUL;
        }
        needs.gort = names_any(image, DT_NEEDED, gort_libraries);
        add_needs(&needs, image, DT_RELA, DT_RELASZ, number_of(image, DT_RELACOUNT));
        add_needs(&needs, image, DT_JMPREL, DT_PLTRELSZ, 0);
    }
    return needs.gort ? NATURE_USES_GORT : needs.thread_state ? NATURE_STATEFUL : NATURE_STATELESS;
}

/* No return address is the start of an object, so this is no frame's key. */
static uint64_t key_of(const struct os_image *image) {
    return image->start ^ image->stamp;
}

enum nature gort__nature_of(const struct os_image *image) {
    uint64_t nature = gort__memo_get(key_of(image));
    if (nature == 0) {
        nature = examine(image);
        gort__memo_put(key_of(image), nature);
    }
    return (enum nature)nature;
}

/* ---- Exceptions ---- */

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
