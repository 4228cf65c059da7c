#include "debug/dump/listing.h"

#include "debug/unwind/symbols.h"
#include "sync/labels.h"

#define MINUTE (60 * SECOND)

struct listing {
    struct output *out;
    struct symbols symbols;
    unsigned flags;
};

static void print_function(struct listing *listing, const char *function) {
    char buffer[1024];
    function = gort__symbols_demangle(&listing->symbols, function, buffer, sizeof buffer);
    gort__print_escaped(listing->out, function ? function : "??");
}

/* Without a file, the line gives what addr2line would need. */
static void print_location(struct output *out, const struct symbol *symbol,
                           const struct place *place) {
    gort__print(out, "\t");
    if (place->file) {
        gort__print_escaped(out, place->file);
        gort__print(out, ":%d", place->line);
        if (symbol->start && place == gort__symbol_outermost(symbol)) {
            gort__print(out, " +0x%lx", symbol->pc - symbol->start);
        }
    } else if (symbol->object.path) {
        gort__print_escaped(out, symbol->object.path);
        gort__print(out, "+0x%lx", symbol->pc - symbol->object.base);
    } else {
        gort__print(out, "0x%lx", symbol->pc);
    }
    gort__print(out, "\n");
}

static void print_places(struct listing *listing, const struct symbol *symbol, int first) {
    for (int i = first; i < symbol->place_count; i++) {
        const char *function = symbol->places[i].function;
        print_function(listing, function);
        /* Go's tools know a frame by its brackets. A demangled name brings its own. */
        bool demangled =
            listing->symbols.demangler_usable && function && !strncmp(function, "_Z", 2);
        gort__print(listing->out, "%s\n", demangled ? "" : "(...)");
        print_location(listing->out, symbol, &symbol->places[i]);
    }
}

static bool is_public(const struct symbol *symbol) {
    const char *function = gort__symbol_outermost(symbol)->function;
    return function && strncmp(function, "gort_", 5) == 0 && function[5] != '_';
}

/* The compiler names the pieces that it splits from a function NAME.cold, NAME.part.0 and so on. */
static bool is_same_function(const struct symbol *a, const struct symbol *b) {
    const char *a_name = gort__symbol_outermost(a)->function;
    const char *b_name = gort__symbol_outermost(b)->function;
    if (!a_name || !b_name) {
        return !a_name && !b_name;
    }
    size_t length = strcspn(a_name, ".");
    return strcspn(b_name, ".") == length && strncmp(a_name, b_name, length) == 0;
}

static bool shows_runtime(const struct listing *listing, const struct group *group) {
    return (listing->flags & LISTING_OF_CRASH) && (group->likeness.flags & GROUP_FOCUS);
}

/* The linker's names for the bounds of WAY_TO_PARK's section. */
extern INTERNAL const char ways_to_park[] __asm__("__start_gort_ways_to_park")
    __attribute__((weak));
extern INTERNAL const char ways_end[] __asm__("__stop_gort_ways_to_park") __attribute__((weak));

static bool is_way_to_park(uintptr_t pc) {
    return pc >= (uintptr_t)ways_to_park && pc < (uintptr_t)ways_end;
}

/* Goroutines that made the same call may have parked by different paths, which are not shown.
 * The paths part at the switch, which is known for the runtime's even where there are no symbols.
 */
static uint32_t count_hidden_frames(const struct group *group, void *arg) {
    struct listing *listing = arg;
    uint32_t count = !!(group->likeness.flags & GROUP_SWITCHED);
    bool after_public = false;
    for (; count < group->likeness.frame_count && !shows_runtime(listing, group); count++) {
        struct symbol symbol;
        gort__symbols_find(&listing->symbols, group->pcs[count], &symbol);
        if (!symbol.in_runtime && !is_way_to_park(symbol.pc)) {
            return count - after_public;
        }
        after_public = is_public(&symbol);
    }
    return 0;
}

/* Of each run of the runtime's frames only the outermost is shown, and only if it is a function
 * that the program called. Returns whether `own` was among the frames. */
static bool print_frames(struct listing *listing, const struct group *group,
                         const struct symbol *own) {
    const struct likeness *likeness = &group->likeness;
    bool show_runtime = shows_runtime(listing, group);
    bool own_seen = false;
    struct symbol entry = {0};
    for (uint32_t i = 0; i < likeness->frame_count; i++) {
        if (i == BACKTRACE_END && likeness->elided) {
            gort__print(listing->out, "...%lu frames elided...\n", likeness->elided);
        }
        struct symbol symbol;
        gort__symbols_find(&listing->symbols, group->pcs[i], &symbol);
        if (symbol.in_runtime && !show_runtime) {
            entry = is_public(&symbol) ? symbol : entry;
            continue;
        }
        if (entry.pc) {
            print_places(listing, &entry, entry.place_count - 1);
            entry.pc = 0;
        }
        print_places(listing, &symbol, 0);
        show_runtime &= symbol.in_runtime;
        own_seen |= is_same_function(&symbol, own);
    }
    if (entry.pc) {
        print_places(listing, &entry, entry.place_count - 1);
    }
    return own_seen;
}

static void print_stack(struct listing *listing, const struct group *group) {
    const struct likeness *likeness = &group->likeness;
    struct symbol own;
    gort__symbols_find(&listing->symbols, likeness->function, &own);
    bool own_seen = print_frames(listing, group, &own);
    if (likeness->flags & GROUP_ELSEWHERE) {
        gort__print(listing->out, "\tgoroutine running on other thread; stack unavailable\n");
    } else if (likeness->flags & GROUP_ASLEEP) {
        gort__print(listing->out, "\tasleep in the kernel, and /proc does not say where; "
                                  "stack unavailable\n");
    } else if (likeness->flags & GROUP_UNREADABLE) {
        gort__print(listing->out, "...further frames unavailable...\n");
    }
    /* A goroutine's own function has no frame before it starts, nor after a tail call. */
    if (likeness->function && !own_seen && !own.in_runtime) {
        print_places(listing, &own, own.place_count - 1);
    }
}

static void print_origin(struct listing *listing, const struct group *group) {
    if (!group->likeness.spawn_pc) {
        return;
    }
    struct symbol spawner;
    gort__symbols_find(&listing->symbols, group->likeness.spawn_pc - 1, &spawner);
    gort__print(listing->out, "created by ");
    print_function(listing, spawner.in_runtime ? "a tail call" : spawner.places[0].function);
    if (group->members->parent_id) {
        gort__print(listing->out, " in goroutine %lu", group->members->parent_id);
    }
    gort__print(listing->out, "\n");
    if (!spawner.in_runtime) {
        print_location(listing->out, &spawner, &spawner.places[0]);
    }
}

static void print_name(struct output *out, const struct member *member) {
    if (member->name[0]) {
        gort__print(out, " \"");
        gort__print_escaped(out, member->name);
        gort__print(out, "\"%s", member->name_is_cut ? "..." : "");
    }
    FOR_EACH_LABEL(key, member->labels) {
        gort__print(out, "%s\"", key == member->labels ? " {" : ", ");
        gort__print_escaped(out, key);
        gort__print(out, "\": \"");
        gort__print_escaped(out, gort__label_value(key));
        gort__print(out, "\"");
    }
    gort__print(out, "%s", member->labels_are_cut ? "...}" : member->labels[0] ? "}" : "");
}

static void print_heading(struct output *out, const struct group *group) {
    const struct likeness *likeness = &group->likeness;
    const struct member *first = group->members;
    gort__print(out, "%s %lu [%s", likeness->flags & GROUP_THREAD ? "thread" : "goroutine",
                first->id, likeness->status);
    if (likeness->lock_owner) {
        gort__print(out, ", held by goroutine %lu", likeness->lock_owner);
    }
    if (first->waited >= SECOND) {
        bool minutes = first->waited >= MINUTE;
        int64_t count = first->waited / (minutes ? MINUTE : SECOND);
        gort__print(out, ", %ld %s%s", count, minutes ? "minute" : "second", count > 1 ? "s" : "");
    }
    if (likeness->keeper[0]) {
        gort__print(out, ", thread kept by ");
        gort__print_escaped(out, likeness->keeper);
    }
    gort__print(out, "%s]", likeness->flags & GROUP_LOCKED ? ", locked to thread" : "");
    print_name(out, first);
    if (group->count > 1) {
        gort__print(out, " and %lu more like it", group->count - 1);
    }
    gort__print(out, ":\n");
}

static void print_other_members(struct output *out, const struct group *group) {
    uint64_t unlisted = group->count - 1;
    if (unlisted == 0) {
        return;
    }
    const char *separator = "also ";
    for (const struct member *member = group->members->next; member; member = member->next) {
        gort__print(out, "%s%lu", separator, member->id);
        print_name(out, member);
        separator = ", ";
        unlisted--;
    }
    if (unlisted > 0) {
        gort__print(out, "%s%lu more", separator, unlisted);
    }
    gort__print(out, "\n");
}

int gort__listing_print(struct output *out, struct snapshot *snapshot, unsigned flags) {
    struct listing listing = {.out = out, .flags = flags};
    gort__symbols_open(&listing.symbols, out->protection, flags & LISTING_MAY_ALLOCATE);
    gort__snapshot_trim(snapshot, count_hidden_frames, &listing);
    gort__snapshot_sort(snapshot);
    for (const struct group *group = snapshot->groups; group && !out->error; group = group->next) {
        gort__print(out, "%s", group == snapshot->groups ? "" : "\n");
        print_heading(out, group);
        print_stack(&listing, group);
        print_origin(&listing, group);
        print_other_members(out, group);
    }
    if (snapshot->omitted > 0) {
        gort__print(out, "\n...%lu more left out for lack of memory...\n", snapshot->omitted);
    }
    gort__symbols_close(&listing.symbols);
    return gort__print_flush(out);
}
