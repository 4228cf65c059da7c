/* pprof.c: the fields of a message may come in any order, so each string, function and location is
 * written when it is first needed. */
#include "debug/profile/pprof.h"

#include <search.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "debug/dump/output.h"
#include "debug/profile/protobuf.h"
#include "debug/unwind/symbols.h"
#include "os/objects.h"
#include "sync/labels.h"

/* The numbers of the fields. */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, TIME = 9, DURATION };
enum { PERIOD_TYPE = 11, PERIOD, DEFAULT_SAMPLE_TYPE = 14 };
enum { TYPE_TITLE = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_END, MAPPING_OFFSET, MAPPING_PATH, MAPPING_BUILD_ID };
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINING };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { TEXT_SIZE = 4 * LABELS_LIMIT };

/* How an address is shown. */
enum view {
    VIEW_WHOLE,     /* with the calls that were inlined there */
    VIEW_OUTERMOST, /* without */
    VIEW_ORIGIN,    /* as where a goroutine was started */
    VIEW_REMARK,    /* it is that of a text, which stands in for a stack */
};

/* A string, function or location that has been written. */
struct known {
    uint64_t key[2];
    const char *text; /* for a string, and otherwise empty */
    uint64_t id;
    /* For a location. */
    bool in_runtime, is_public, is_base;
    uint64_t function; /* the same for every piece that the compiler has split from one */
};

struct table {
    void *root;
    uint64_t last_id;
};

struct writer {
    const struct profile_kind *kind;
    struct output out;
    struct symbols symbols;
    struct os_code *codes;
    size_t code_count;
    struct table strings, functions, locations;
    struct known spare; /* stands in when memory is short, after which nothing is written */
};

static void emit(struct writer *writer, const void *bytes, size_t size) {
    struct output *out = &writer->out;
    for (size_t i = 0; i < size; i++) {
        if (out->length == sizeof out->buffer) {
            gort__print_flush(out);
        }
        out->buffer[out->length++] = ((const char *)bytes)[i];
    }
}

static void emit_field(struct writer *writer, unsigned field, const void *bytes, size_t size) {
    struct message head;
    head.size = 0;
    gort__put_varint(&head, field << 3 | WIRE_BYTES);
    gort__put_varint(&head, size);
    emit(writer, head.bytes, head.size);
    emit(writer, bytes, size);
}

static int compare(const void *left, const void *right) {
    const struct known *a = left;
    const struct known *b = right;
    int order = memcmp(a->key, b->key, sizeof a->key);
    return order != 0 ? order : strcmp(a->text, b->text);
}

/* Sets *is_new if the caller must write it. */
static struct known *look_up(struct writer *writer, struct table *table, struct known wanted,
                             bool *is_new) {
    struct known **found = tfind(&wanted, &table->root, compare);
    *is_new = !found;
    if (found) {
        return *found;
    }
    struct known *known = malloc(sizeof *known + strlen(wanted.text) + 1);
    if (known) {
        *known = wanted;
        known->text = memcpy(known + 1, wanted.text, strlen(wanted.text) + 1);
        known->id = ++table->last_id;
    }
    if (!known || !tsearch(known, &table->root, compare)) {
        free(known);
        writer->out.error = writer->out.error ? writer->out.error : -ENOMEM;
        return &writer->spare;
    }
    return known;
}

/* The format wants UTF-8, and pprof prints what it is given to a terminal. */
static uint64_t string_id(struct writer *writer, const char *text) {
    if (!text || !*text) {
        return 0;
    }
    bool is_new;
    uint64_t id = look_up(writer, &writer->strings, (struct known){.text = text}, &is_new)->id;
    if (is_new) {
        char safe[TEXT_SIZE];
        size_t size = 0;
        while (*text && size + sizeof "\\x00" < sizeof safe) {
            uint32_t code = 0;
            size_t length = gort__utf8_decode(text, &code);
            if (length == 0 || gort__is_control(code)) {
                unsigned byte = (unsigned char)*text++;
                size += gort__format(safe + size, sizeof "\\x00", "\\x%x%x", byte >> 4, byte & 15);
            } else {
                memcpy(safe + size, text, length);
                size += length;
                text += length;
            }
        }
        emit_field(writer, STRING, safe, size);
    }
    return id;
}

static uint64_t function_id(struct writer *writer, const char *format, const char *symbol,
                            const char *file) {
    char readable[1024];
    char title[sizeof readable];
    gort__format(title, sizeof title, format,
                 gort__symbols_demangle(&writer->symbols, symbol, readable, sizeof readable));
    uint64_t name = string_id(writer, title);
    struct known wanted = {{name, string_id(writer, file)}, .text = ""};
    bool is_new;
    uint64_t id = look_up(writer, &writer->functions, wanted, &is_new)->id;
    if (is_new) {
        struct message function = {0};
        gort__put_number(&function, FUNCTION_ID, id);
        gort__put_number(&function, FUNCTION_NAME, name);
        gort__put_number(&function, FUNCTION_SYSTEM_NAME, string_id(writer, symbol));
        gort__put_number(&function, FUNCTION_FILE, wanted.key[1]);
        emit_field(writer, FUNCTION, function.bytes, function.size);
    }
    return id;
}

static void put_line(struct writer *writer, struct message *location, const char *format,
                     struct place place) {
    if (place.function) {
        size_t line = gort__put_begin(location, LOCATION_LINE);
        gort__put_number(location, LINE_FUNCTION,
                         function_id(writer, format, place.function, place.file));
        gort__put_number(location, LINE_NUMBER, (uint64_t)place.line);
        gort__put_end(location, line);
    }
}

static void classify(struct writer *writer, struct known *location, const struct symbol *symbol) {
    const char *name = gort__symbol_outermost(symbol)->function;
    char stem[256] = "";
    if (name) {
        gort__format(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    }
    location->function = string_id(writer, stem);
    location->in_runtime = symbol->in_runtime;
    location->is_public = strncmp(stem, "gort_", 5) == 0 && stem[5] != '_';
    location->is_base =
        strcmp(stem, "gort__goroutine") == 0 || strcmp(stem, "gort__arch_begin") == 0;
}

static void put_code(struct writer *writer, struct message *message, struct known *location,
                     uintptr_t pc, enum view view) {
    struct symbol symbol;
    gort__symbols_find(&writer->symbols, pc, &symbol);
    classify(writer, location, &symbol);
    for (size_t i = 0; i < writer->code_count; i++) {
        if (pc >= writer->codes[i].start && pc < writer->codes[i].end) {
            gort__put_number(message, LOCATION_MAPPING, i + 1);
        }
    }
    gort__put_number(message, LOCATION_ADDRESS, pc);
    if (view == VIEW_ORIGIN) {
        put_line(writer, message, "created by %s", symbol.places[0]);
        return;
    }
    for (int i = view == VIEW_WHOLE ? 0 : symbol.place_count - 1; i < symbol.place_count; i++) {
        put_line(writer, message, "%s", symbol.places[i]);
    }
}

static const struct known *location_of(struct writer *writer, uintptr_t address, enum view view) {
    bool is_new;
    struct known *location =
        look_up(writer, &writer->locations, (struct known){{address, view}, .text = ""}, &is_new);
    if (is_new) {
        struct message message = {0};
        gort__put_number(&message, LOCATION_ID, location->id);
        if (view == VIEW_REMARK) {
            put_line(writer, &message, "[%s]", (struct place){.function = (const char *)address});
        } else {
            put_code(writer, &message, location, address, view);
        }
        emit_field(writer, LOCATION, message.bytes, message.size);
    }
    return location;
}

/* ---- Samples ---- */

/* As in a dump, the runtime's way of waiting shrinks to the function that the program called, and a
 * goroutine's own function is there even after a tail call, or above the frames that were kept. */
static void put_stack(struct writer *writer, struct message *message, const struct sample *sample) {
    const struct circumstances *about = &sample->circumstances;
    const struct known *own =
        about->function ? location_of(writer, about->function, VIEW_OUTERMOST) : NULL;
    uint32_t first = 0;
    while (!writer->kind->shows_runtime && first < about->depth &&
           location_of(writer, sample->pcs[first], VIEW_WHOLE)->in_runtime) {
        first++;
    }
    for (uint32_t i = first; i-- > 0;) {
        const struct known *call = location_of(writer, sample->pcs[i], VIEW_OUTERMOST);
        if (call->is_public) {
            gort__put_number(message, SAMPLE_LOCATION, call->id);
            break;
        }
    }
    if (about->depth == 0 && about->state) {
        gort__put_number(message, SAMPLE_LOCATION,
                         location_of(writer, (uintptr_t)about->state, VIEW_REMARK)->id);
    }
    for (uint32_t i = first; i < about->depth; i++) {
        const struct known *frame = location_of(writer, sample->pcs[i], VIEW_WHOLE);
        if (!frame->is_base || i == 0) {
            gort__put_number(message, SAMPLE_LOCATION, frame->id);
        }
        own = own && own->function == frame->function ? NULL : own;
    }
    if (own && !own->in_runtime) {
        gort__put_number(message, SAMPLE_LOCATION, own->id);
    }
    const struct known *origin =
        about->spawn_pc ? location_of(writer, about->spawn_pc - 1, VIEW_ORIGIN) : NULL;
    if (origin && !origin->in_runtime) {
        gort__put_number(message, SAMPLE_LOCATION, origin->id);
    }
    if (message->size == 0) { /* pprof drops a sample that has no stack */
        const char *remark = about->state ? about->state : "unknown";
        gort__put_number(message, SAMPLE_LOCATION,
                         location_of(writer, (uintptr_t)remark, VIEW_REMARK)->id);
    }
}

static void put_label(struct writer *writer, struct message *message, const char *key,
                      const char *text) {
    if (text && *text) {
        size_t label = gort__put_begin(message, SAMPLE_LABEL);
        gort__put_number(message, LABEL_KEY, string_id(writer, key));
        gort__put_number(message, LABEL_TEXT, string_id(writer, text));
        gort__put_end(message, label);
    }
}

static void write_sample(const struct tally_entry *entry, void *arg) {
    struct writer *writer = arg;
    const struct sample *sample = &entry->sample;
    struct message message = {0};
    put_stack(writer, &message, sample);
    gort__put_number(&message, SAMPLE_VALUE, (uint64_t)load_relaxed(&entry->count));
    gort__put_number(&message, SAMPLE_VALUE, (uint64_t)load_relaxed(&entry->time));
    put_label(writer, &message, "state", sample->circumstances.state);
    put_label(writer, &message, "name", sample->name);
    FOR_EACH_LABEL(key, sample->labels) {
        put_label(writer, &message, key, gort__label_value(key));
    }
    if (sample->circumstances.waited > 0) {
        size_t label = gort__put_begin(&message, SAMPLE_LABEL);
        gort__put_number(&message, LABEL_KEY, string_id(writer, "waited"));
        gort__put_number(&message, LABEL_NUMBER, (uint64_t)sample->circumstances.waited);
        gort__put_number(&message, LABEL_UNIT, string_id(writer, "nanoseconds"));
        gort__put_end(&message, label);
    }
    emit_field(writer, SAMPLE, message.bytes, message.size);
}

/* ---- The rest ---- */

static void put_type(struct writer *writer, struct message *message, unsigned field, bool is_time) {
    const struct profile_kind *kind = writer->kind;
    size_t type = gort__put_begin(message, field);
    gort__put_number(message, TYPE_TITLE,
                     string_id(writer, is_time ? kind->time_title : kind->count_title));
    gort__put_number(message, TYPE_UNIT, string_id(writer, is_time ? "nanoseconds" : "count"));
    gort__put_end(message, type);
}

static void write_heading(struct writer *writer, int64_t duration) {
    const struct profile_kind *kind = writer->kind;
    emit_field(writer, STRING, "", 0);
    struct timespec today;
    clock_gettime(CLOCK_REALTIME, &today);
    struct message heading = {0};
    put_type(writer, &heading, SAMPLE_TYPE, false);
    put_type(writer, &heading, SAMPLE_TYPE, true);
    gort__put_number(&heading, DEFAULT_SAMPLE_TYPE,
                     string_id(writer, kind->shows_count ? kind->count_title : kind->time_title));
    put_type(writer, &heading, PERIOD_TYPE, kind->period != 0);
    gort__put_number(&heading, PERIOD, kind->period ? (uint64_t)kind->period : 1);
    gort__put_number(&heading, TIME, (uint64_t)(gort__os_nanoseconds(today) - duration));
    gort__put_number(&heading, DURATION, (uint64_t)duration);
    emit(writer, heading.bytes, heading.size);
}

/* Unless a mapping says that it has its names, pprof looks for them in the file at its path. */
static void write_mapping(struct writer *writer, size_t index) {
    const struct os_code *code = &writer->codes[index];
    struct message mapping = {0};
    gort__put_number(&mapping, MAPPING_ID, index + 1);
    gort__put_number(&mapping, MAPPING_START, code->start);
    gort__put_number(&mapping, MAPPING_END, code->end);
    gort__put_number(&mapping, MAPPING_OFFSET, code->file_offset);
    gort__put_number(&mapping, MAPPING_PATH, string_id(writer, code->path));
    gort__put_number(&mapping, MAPPING_BUILD_ID, string_id(writer, code->build_id));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINING; field++) {
        gort__put_number(&mapping, field, writer->symbols.tables_usable);
    }
    emit_field(writer, MAPPING, mapping.bytes, mapping.size);
}

int gort__pprof_write(int fd, const struct profile_kind *kind, int64_t duration) {
    struct writer writer = {.kind = kind, .out.fd = fd};
    writer.codes = gort__os_code_list(&writer.code_count);
    if (!writer.codes) {
        return -ENOMEM;
    }
    gort__symbols_open(&writer.symbols, NULL, true);
    write_heading(&writer, duration);
    for (size_t i = 0; i < writer.code_count; i++) {
        write_mapping(&writer, i);
    }
    gort__tally_each(kind->tally, write_sample, &writer);
    gort__symbols_close(&writer.symbols);
    free(writer.codes);
    tdestroy(writer.strings.root, free);
    tdestroy(writer.functions.root, free);
    tdestroy(writer.locations.root, free);
    return gort__print_flush(&writer.out);
}
