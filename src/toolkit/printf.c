/* printf.c: formatted output, in one write. */
#include <gort.h>

#include <stdio.h>
#include <stdlib.h>

enum { ON_STACK = 512 }; /* nearly every line fits, and a parked stack need not gain a page */

int gort_vprintf(gort_fd fd, gort_time deadline, const char *format, va_list arguments) {
    char line[ON_STACK], *text = line;
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(line, sizeof line, format, arguments);
    if (size >= ON_STACK) {
        size = vasprintf(&text, format, again);
    }
    va_end(again);
    if (size < 0) {
        return -errno;
    }
    int error = gort_write(fd, text, (size_t)size, NULL, deadline);
    if (text != line) {
        free(text);
    }
    return error;
}

int gort_printf(gort_fd fd, gort_time deadline, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int error = gort_vprintf(fd, deadline, format, arguments);
    va_end(arguments);
    return error;
}
