/* symbols.h: the function, file and line of an address.
 *
 * libbacktrace, where the compiler has it, reads the debug information and the symbol table. It
 * maps its memory rather than calling malloc (tables.h). Without it, the loader knows
 * the names of exported functions. */
#ifndef GORT_DEBUG_UNWIND_SYMBOLS_H
#define GORT_DEBUG_UNWIND_SYMBOLS_H

#include <stddef.h>

#include "debug/unwind/protection.h"
#include "os/loader.h"

enum { MOST_PLACES = 12 };
/* Reading debug information takes more stack than a goroutine may have. */
enum { SYMBOLS_STACK_ROOM = 200 << 10 };

struct place {
    const char *function, *file; /* either may be NULL */
    int line;
};

struct symbol {
    uintptr_t pc;
    uintptr_t start;         /* of the function, or 0 */
    struct os_object object; /* looked up only if the file is unknown; its path may be NULL */
    bool in_runtime;
    int place_count;                  /* at least 1 */
    struct place places[MOST_PLACES]; /* inlined calls, innermost first, and then the function */
};

/* For the look-ups of one report. A source of names that fails once is not asked again. */
struct symbols {
    struct protection *protection;
    bool tables_usable, loader_usable, demangler_usable;
    struct tables *tables;
    const char *runtime_sources; /* the directory, as the tables spell it, or NULL */
    size_t runtime_sources_length;
    uintptr_t runtime_base; /* if the runtime is a library of its own */
};

/* C++ names are demangled only if `may_allocate`. */
void gort__symbols_open(struct symbols *symbols, struct protection *protection, bool may_allocate);
/* The names that were found go with this. */
void gort__symbols_close(struct symbols *symbols);
void gort__symbols_find(struct symbols *symbols, uintptr_t pc, struct symbol *symbol);
/* Returns `function`, or its demangled form in `buffer`. */
const char *gort__symbols_demangle(struct symbols *symbols, const char *function, char *buffer,
                                   size_t size);

/* For a thread that may block: the name of the function at `address`, or else the address. */
void gort__symbol_name(uintptr_t address, char *buffer, size_t size);

static inline const struct place *gort__symbol_outermost(const struct symbol *symbol) {
    return &symbol->places[symbol->place_count - 1];
}

#endif
