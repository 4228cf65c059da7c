/* cookies.c: fopencookie, in a program that has libc linked into it.
 *
 * stdio holds a stream's lock, which knows its owner, while it calls the stream's functions. A
 * shared libc is known by its frames (keep.h). A static one is not, so there each of those
 * functions is called by way of one that counts the lock. */
#include <stdio.h>
#include <stdlib.h>

#include "sched/goroutine/tie.h"
#include "sched/keep/stateful.h"
#include "sync/wrap.h"

#ifdef GORT__WRAPS

struct stream {
    void *cookie;
    cookie_io_functions_t functions;
};

static void uncount(struct stream *const *stream) {
    (void)stream;
    gort__set_owned_locks(gort__owned_locks() - 1);
}

static struct stream *count(void *stream) {
    gort__set_owned_locks(gort__owned_locks() + 1);
    return stream;
}

/* A C++ exception may pass through. */
#define COUNTED __attribute__((cleanup(uncount)))

static ssize_t read_counted(void *arg, char *buffer, size_t size) {
    COUNTED struct stream *stream = count(arg);
    return stream->functions.read(stream->cookie, buffer, size);
}

static ssize_t write_counted(void *arg, const char *buffer, size_t size) {
    COUNTED struct stream *stream = count(arg);
    return stream->functions.write(stream->cookie, buffer, size);
}

static int seek_counted(void *arg, off_t *offset, int whence) {
    COUNTED struct stream *stream = count(arg);
    return stream->functions.seek(stream->cookie, offset, whence);
}

static int close_counted(void *arg) {
    struct stream copy = *(struct stream *)arg;
    free(arg);
    COUNTED struct stream *stream = count(&copy);
    return stream->functions.close ? stream->functions.close(stream->cookie) : 0;
}

static bool needs_counting(void) {
    if (gort__os_has_loader()) {
        return false;
    }
    struct os_image program;
    gort__os_images_start();
    return gort__os_image_at((uintptr_t)count, &program) && !gort__migration_is_allowed(&program);
}

WRAPPER(FILE *, fopencookie, (void *cookie, const char *mode, cookie_io_functions_t functions)) {
    if (!needs_counting()) {
        return __real_fopencookie(cookie, mode, functions);
    }
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) {
        return NULL;
    }
    *stream = (struct stream){cookie, functions};
    cookie_io_functions_t counted = {functions.read ? read_counted : NULL,
                                     functions.write ? write_counted : NULL,
                                     functions.seek ? seek_counted : NULL, close_counted};
    FILE *file = __real_fopencookie(stream, mode, counted);
    if (!file) {
        free(stream);
    }
    return file;
}

#endif
