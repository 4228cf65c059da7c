#include "debug/unwind/symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/race.h"
#include "base/report.h"
#include "debug/unwind/tables.h"
#include "os/call.h"

#ifdef GORT_BACKTRACE_HEADER
#define backtrace_create_state gort__backtrace_create_state
#define backtrace_pcinfo gort__backtrace_pcinfo
#define backtrace_syminfo gort__backtrace_syminfo
#include <stdint.h>
#include <stdio.h>
#pragma GCC visibility push(hidden)
#include GORT_BACKTRACE_HEADER
#pragma GCC visibility pop
#endif

/* Present in a program that uses C++. */
__attribute__((weak, visibility("default"))) char *__cxa_demangle(const char *name, char *buffer,
                                                                  size_t *size, int *status);

struct query {
    struct symbols *symbols;
    struct symbol *symbol;
};

static bool starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

#ifdef GORT_BACKTRACE_HEADER

static void on_error(void *arg, const char *message, int error) {
    (void)arg;
    (void)message;
    if (error == EMFILE || error == ENFILE || error == ENOMEM) {
        gort__tables_forget(); /* the next report may have better luck */
    }
}

/* libbacktrace's own way to the program, which emulators follow too, ends with the main thread. */
static void *create_state(void) {
    bool is_lost = GORT_OS_CALL(access("/proc/self/exe", F_OK)) == -ENOENT;
    return backtrace_create_state(is_lost ? "/proc/thread-self/exe" : NULL, true, on_error, NULL);
}

static void open_tables(void *arg) {
    struct symbols *symbols = arg;
    symbols->tables = gort__tables_get(gort__os_loader_generation(), create_state);
}

static int on_place(void *arg, uintptr_t pc, const char *file, int line, const char *function) {
    (void)pc;
    struct symbol *symbol = arg;
    if (file || function) {
        symbol->place_count -= symbol->place_count == MOST_PLACES; /* the last one must be kept */
        symbol->places[symbol->place_count++] = (struct place){function, file, line};
    }
    return 0;
}

static void on_symbol(void *arg, uintptr_t pc, const char *name, uintptr_t start, uintptr_t size) {
    (void)pc;
    (void)size;
    struct symbol *symbol = arg;
    symbol->start = start;
    struct place *outermost = &symbol->places[symbol->place_count - 1];
    if (!outermost->function) {
        outermost->function = name;
    }
}

static void ask_tables(void *arg) {
    const struct query *query = arg;
    struct symbol *symbol = query->symbol;
    struct backtrace_state *tables = gort__tables_use(query->symbols->tables);
    backtrace_pcinfo(tables, symbol->pc, on_place, on_error, symbol);
    symbol->place_count += symbol->place_count == 0;
    backtrace_syminfo(tables, symbol->pc, on_symbol, on_error, symbol);
}

#else

static void open_tables(void *arg) {
    (void)arg;
}

static void ask_tables(void *arg) {
    (void)arg;
}

#endif

static void ask_loader(void *arg) {
    struct symbol *symbol = arg;
    struct place *outermost = &symbol->places[symbol->place_count - 1];
    if (gort__os_object_at(symbol->pc, &symbol->object) && !outermost->function) {
        outermost->function = symbol->object.symbol;
        symbol->start = symbol->object.symbol_start;
    }
}

/* Any one of three signs will do, since a build may lack debug information, symbols, or a library
 * of its own. */
static bool is_in_runtime(const struct symbols *symbols, const struct symbol *symbol) {
    const struct place *place = gort__symbol_outermost(symbol);
    return starts_with(place->function, "gort__") ||
           (symbols->runtime_base && symbol->object.base == symbols->runtime_base) ||
           (place->file && symbols->runtime_sources &&
            strncmp(place->file, symbols->runtime_sources, symbols->runtime_sources_length) == 0);
}

void gort__symbols_find(struct symbols *symbols, uintptr_t pc, struct symbol *symbol) {
    *symbol = (struct symbol){.pc = pc};
    if (symbols->tables_usable) {
        struct query query = {symbols, symbol};
        gort__race_ignore_begin(); /* the tool does not see how libbacktrace shares its memory */
        symbols->tables_usable =
            gort__protection_compute(symbols->protection, ask_tables, &query) == STEP_DONE;
        gort__race_ignore_end();
    }
    symbol->place_count += symbol->place_count == 0;
    if (symbols->loader_usable && !gort__symbol_outermost(symbol)->file) {
        symbols->loader_usable =
            gort__protection_compute(symbols->protection, ask_loader, symbol) == STEP_DONE;
    }
    symbol->in_runtime = is_in_runtime(symbols, symbol);
}

/* Learns where the runtime is by looking up one of its own functions. */
static void locate_runtime(struct symbols *symbols) {
    struct symbol own;
    gort__symbols_find(symbols, (uintptr_t)starts_with, &own);
    const char *file = gort__symbol_outermost(&own)->file;
    const char *below_sources = file ? strstr(file, "debug/unwind/symbols.c") : NULL;
    if (below_sources) {
        symbols->runtime_sources = file;
        symbols->runtime_sources_length = (size_t)(below_sources - file);
    }
    if (own.object.path && strstr(own.object.path, "libgort.so")) {
        symbols->runtime_base = own.object.base;
    }
}

void gort__symbols_open(struct symbols *symbols, struct protection *protection, bool may_allocate) {
    *symbols = (struct symbols){.protection = protection,
                                .loader_usable = true,
                                .demangler_usable = may_allocate && __cxa_demangle};
    gort__race_ignore_begin();
    gort__protection_compute(protection, open_tables, symbols);
    gort__race_ignore_end();
    symbols->tables_usable = symbols->tables != NULL;
    locate_runtime(symbols);
}

void gort__symbols_close(struct symbols *symbols) {
    if (symbols->tables) {
        gort__tables_put(symbols->tables);
    }
}

struct demangling {
    const char *name;
    char *buffer;
    size_t size;
};

static void demangle(void *arg) {
    struct demangling *job = arg;
    char *readable = __cxa_demangle(job->name, NULL, NULL, NULL);
    if (readable) {
        gort__format(job->buffer, job->size, "%s", readable);
        job->name = job->buffer;
        free(readable);
    }
}

const char *gort__symbols_demangle(struct symbols *symbols, const char *function, char *buffer,
                                   size_t size) {
    struct demangling job = {function, buffer, size};
    if (symbols->demangler_usable && starts_with(function, "_Z")) {
        symbols->demangler_usable =
            gort__protection_compute(symbols->protection, demangle, &job) == STEP_DONE;
    }
    return job.name;
}

void gort__symbol_name(uintptr_t address, char *buffer, size_t size) {
    struct symbols symbols;
    struct symbol symbol;
    gort__symbols_open(&symbols, NULL, true);
    gort__symbols_find(&symbols, address, &symbol);
    const char *function = gort__symbol_outermost(&symbol)->function;
    if (!function) {
        gort__format(buffer, size, "0x%lx", address);
    } else if (gort__symbols_demangle(&symbols, function, buffer, size) != buffer) {
        gort__format(buffer, size, "%s", function);
    }
    gort__symbols_close(&symbols);
}
