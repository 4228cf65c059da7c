#include "os/imports.h"

#include <string.h>

static bool begins_with_any(const char *name, const char *const *prefixes) {
    while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0) {
        prefixes++;
    }
    return *prefixes != NULL;
}

static uint64_t number_of(const struct os_image *image, int64_t tag) {
    const Elf64_Dyn *entry = image->dynamic;
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry && entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc adds the bias in place, where it can write, and musl never does. */
static const void *table_of(const struct os_image *image, int64_t tag) {
    uintptr_t address = number_of(image, tag);
    return (const void *)(gort__os_image_holds(image, address) ? address : address + image->bias);
}

bool gort__os_image_names(const struct os_image *image, int64_t tag, const char *const *prefixes) {
    const char *strings = table_of(image, DT_STRTAB);
    for (const Elf64_Dyn *entry = image->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag && begins_with_any(strings + entry->d_un.d_val, prefixes)) {
            return true;
        }
    }
    return false;
}

/* ---- Relocations ---- */

struct relocations {
    const Elf64_Rela *next, *end;
};

enum { TABLES = 2 };

/* Leaves out those at the start that name no symbol. */
static struct relocations relocations_of(const struct os_image *image, int table) {
    const Elf64_Rela *first = table_of(image, table ? DT_JMPREL : DT_RELA);
    size_t count = number_of(image, table ? DT_PLTRELSZ : DT_RELASZ) / sizeof *first;
    size_t skipped = table ? 0 : number_of(image, DT_RELACOUNT);
    return count ? (struct relocations){first + skipped, first + count} : (struct relocations){0};
}

bool gort__os_image_imports(const struct os_image *image, const char *const *prefixes) {
    const char *strings = table_of(image, DT_STRTAB);
    const Elf64_Sym *symbols = table_of(image, DT_SYMTAB);
    for (int table = 0; table < TABLES; table++) {
        for (struct relocations all = relocations_of(image, table); all.next < all.end;
             all.next++) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(all.next->r_info)];
            if (symbol->st_shndx == SHN_UNDEF && symbol->st_name != 0 &&
                begins_with_any(strings + symbol->st_name, prefixes)) {
                return true;
            }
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

bool gort__os_image_locates_tls(const struct os_image *image) {
    for (int table = 0; table < TABLES; table++) {
        for (struct relocations all = relocations_of(image, table); all.next < all.end;
             all.next++) {
            if (is_for_thread_local(ELF64_R_TYPE(all.next->r_info))) {
                return true;
            }
        }
    }
    return false;
}

/* ---- Exports ---- */

struct gnu_hash_table {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    uint64_t filter[]; /* then the buckets, and then a word for each symbol */
};

struct exports {
    uint32_t bucket_count;
    const uint32_t *buckets; /* the first symbol of each, or 0 */
    const uint32_t *hashes;  /* by symbol, and odd at the end of a bucket */
    const Elf64_Sym *symbols;
    const char *strings;
};

/* Without a GNU hash table there are no buckets. */
static struct exports exports_of(const struct os_image *image) {
    if (number_of(image, DT_GNU_HASH) == 0) {
        return (struct exports){0};
    }
    const struct gnu_hash_table *table = table_of(image, DT_GNU_HASH);
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    return (struct exports){table->bucket_count, buckets,
                            buckets + table->bucket_count - table->first_symbol,
                            table_of(image, DT_SYMTAB), table_of(image, DT_STRTAB)};
}

static uint32_t next_in_bucket(const struct exports *exports, uint32_t i) {
    return exports->hashes[i] % 2 ? 0 : i + 1;
}

uintptr_t gort__os_image_function(const struct os_image *image, const char *name) {
    struct exports all = exports_of(image);
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++) {
        hash = hash * 33 + (uint8_t)*c;
    }
    for (uint32_t i = all.bucket_count ? all.buckets[hash % all.bucket_count] : 0; i != 0;
         i = next_in_bucket(&all, i)) {
        const Elf64_Sym *symbol = &all.symbols[i];
        if (symbol->st_shndx != SHN_UNDEF && strcmp(all.strings + symbol->st_name, name) == 0) {
            return image->bias + symbol->st_value;
        }
    }
    return 0;
}

const char *gort__os_image_export_at(const struct os_image *image, uintptr_t address,
                                     uintptr_t *start) {
    struct exports all = exports_of(image);
    for (uint32_t bucket = 0; bucket < all.bucket_count; bucket++) {
        for (uint32_t i = all.buckets[bucket]; i != 0; i = next_in_bucket(&all, i)) {
            const Elf64_Sym *symbol = &all.symbols[i];
            if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) != STT_TLS &&
                address - (image->bias + symbol->st_value) < symbol->st_size) {
                *start = image->bias + symbol->st_value;
                return all.strings + symbol->st_name;
            }
        }
    }
    return NULL;
}
