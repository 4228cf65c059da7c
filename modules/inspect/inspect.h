/* inspect.h: the parts of gort-inspect. They use only gort's public interface. */
#ifndef GORT_INSPECT_INSPECT_H
#define GORT_INSPECT_INSPECT_H

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "gort-inspect.h"

/* Keeps a new descriptor off 0 to 2, where a program that started without them may yet print. */
static inline int gort__inspect_lift(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) {
        return fd;
    }
    int lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return lifted;
}

struct listener {
    int fd, port;
    char *file; /* of a Unix socket, or NULL; from malloc */
};

/* Returns 0 or a negative errno. */
int gort__inspect_listen(struct listener *listener, const char *address);
/* Closes it, and removes the file of a Unix socket. */
void gort__inspect_unlisten(struct listener *listener);

struct request {
    int socket;       /* to be watched only: it hangs up if the client leaves or the server stops */
    int body;         /* an empty file, for the response */
    const char *path; /* by which gort can open that */
    const char *seconds; /* these two are from the query, or NULL */
    const char *debug;
    const char *type;      /* of the body, if it is not plain text */
    const char *complaint; /* why it failed, if the error does not say */
    int print_error;       /* the first, after which the body is not whole */
};

/* Adds to the body, or sets print_error. */
__attribute__((format(printf, 2, 3))) static inline void
gort__inspect_print(struct request *request, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (request->print_error == 0 && vdprintf(request->body, format, arguments) < 0) {
        request->print_error = -errno;
    }
    va_end(arguments);
}

struct page {
    const char *url;
    int (*write)(const struct page *page, struct request *request); /* returns 0 or an error */
    const char *summary; /* for the index, as HTML; NULL leaves it out */
    bool is_costly;
    int kind, default_seconds;
};

/* Returns NULL if there is none. */
const struct page *gort__inspect_page(const char *url);

void gort__inspect_write_metrics(struct request *request);

#endif
