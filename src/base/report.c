#include "base/report.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/stderr_queue.h"
#include "os/death.h"

enum { LINE_SIZE = 1024 };

struct text {
    char *next, *last;
};

static void put_string(struct text *text, const char *string, size_t limit) {
    for (; limit > 0 && *string && text->next < text->last; limit--) {
        *text->next++ = *string++;
    }
}

static void put_number(struct text *text, uint64_t value, unsigned base) {
    char digits[24] = "";
    char *first = &digits[sizeof digits - 1];
    do {
        *--first = "0123456789abcdef"[value % base];
        value /= base;
    } while (value > 0);
    put_string(text, first, SIZE_MAX);
}

static void put_signed(struct text *text, int64_t value) {
    put_string(text, "-", value < 0);
    put_number(text, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
}

size_t gort__vformat(char *buffer, size_t size, const char *format, va_list arguments) {
    struct text text = {buffer, buffer + size - 1};
    for (; *format; format++) {
        if (*format != '%') {
            put_string(&text, format, 1);
            continue;
        }
        size_t limit = SIZE_MAX;
        if (*++format == '.') {
            limit = (size_t)va_arg(arguments, int);
            format += 2;
        }
        bool wide = *format == 'l' || *format == 'z';
        format += wide;
        switch (*format) {
        case 's':
            put_string(&text, va_arg(arguments, const char *), limit);
            break;
        case 'c':
            put_string(&text, &(char){(char)va_arg(arguments, int)}, 1);
            break;
        case 'd':
            put_signed(&text, wide ? va_arg(arguments, long) : (long)va_arg(arguments, int));
            break;
        case 'u':
        case 'x':
            put_number(&text,
                       wide ? va_arg(arguments, size_t) : (size_t)va_arg(arguments, unsigned),
                       *format == 'x' ? 16 : 10);
            break;
        case 'p':
            put_string(&text, "0x", 2);
            put_number(&text, (uintptr_t)va_arg(arguments, void *), 16);
            break;
        default:
            put_string(&text, format, 1);
        }
    }
    *text.next = '\0';
    return (size_t)(text.next - buffer);
}

size_t gort__format(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = gort__vformat(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

/* One write, so that lines from different threads do not mix. */
static void write_line(const char *prefix, const char *format, va_list arguments) {
    char line[LINE_SIZE];
    size_t length = gort__format(line, sizeof line, "%s", prefix);
    length += gort__vformat(line + length, sizeof line - length, format, arguments);
    line[length++] = '\n';
    gort__stderr_queue_write(line, length);
}

void gort__warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line("gort: ", format, arguments);
    va_end(arguments);
}

void gort__fatal(const char *format, ...) {
    gort__stderr_queue_finish(); /* so that there is room for this line */
    va_list arguments;
    va_start(arguments, format);
    write_line("fatal error: ", format, arguments);
    va_end(arguments);
    gort__stderr_queue_finish();
    gort__os_prepare_to_die();
    _exit(2);
}

void gort__bug(const char *what, const char *file, int line) {
    gort__stderr_queue_finish();
    gort__warn("internal error, which is a bug in gort or corrupted memory: %s (%s:%d)", what, file,
               line);
    gort__stderr_queue_finish();
    abort();
}
