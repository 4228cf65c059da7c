/* printf.c: formatted output, in one write. */
#include <gort.h>

#include <stdio.h>
#include <stdlib.h>

enum { ON_STACK = 512 }; /* nearly every line fits, and a parked stack need not gain a page */

/* To `w`, or if that is NULL to `fd`. */
__attribute__((format(printf, 4, 0))) static int
print(gort_writer *w, gort_fd fd, gort_time deadline, const char *format, va_list arguments) {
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
    int error = w ? gort_writer_write(w, text, (size_t)size, deadline)
                  : gort_write(fd, text, (size_t)size, NULL, deadline);
    if (text != line) {
        free(text);
    }
    return error;
}

int gort_vprintf(gort_fd fd, gort_time deadline, const char *format, va_list arguments) {
    return print(NULL, fd, deadline, format, arguments);
}

int gort_printf(gort_fd fd, gort_time deadline, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int error = gort_vprintf(fd, deadline, format, arguments);
    va_end(arguments);
    return error;
}

int gort_writer_vprintf(gort_writer *w, gort_time deadline, const char *format, va_list arguments) {
    return print(w, -EBADF, deadline, format, arguments);
}

int gort_writer_printf(gort_writer *w, gort_time deadline, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int error = gort_writer_vprintf(w, deadline, format, arguments);
    va_end(arguments);
    return error;
}
