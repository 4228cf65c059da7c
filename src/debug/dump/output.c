#include "debug/dump/output.h"

#include <errno.h>

#include "base/stderr_queue.h"
#include "base/utf8.h"
#include "os/clock.h"
#include "os/io.h"
#include "os/wait.h"

enum { LONGEST_PIECE = 256 };

/* A process that is ending does not wait for ever on a pipe that nobody reads. */
#define READER_PATIENCE (3 * SECOND)

static void write_buffer(void *arg) {
    struct output *out = arg;
    struct iovec rest = {out->buffer, out->length};
    while (rest.iov_len > 0 && out->error == 0) {
        ssize_t written = gort__os_pipe_write(out->fd, &rest, 1);
        if (written > 0) {
            rest = (struct iovec){(char *)rest.iov_base + written, rest.iov_len - (size_t)written};
        } else if (written == -EAGAIN) { /* whoever shares it may have made it non-blocking */
            gort__os_nap(MILLISECOND);
        } else {
            out->error = written < 0 ? (int)written : -EIO;
        }
    }
}

int gort__print_flush(struct output *out) {
    if (out->never_waits) {
        gort__stderr_queue_write(out->buffer, out->length);
    } else if (out->error == 0 && gort__protection_await(out->protection, write_buffer, out,
                                                         READER_PATIENCE) != STEP_DONE) {
        out->error = -ETIMEDOUT;
    }
    out->length = 0;
    return out->error;
}

void gort__print(struct output *out, const char *format, ...) {
    if (sizeof out->buffer - out->length < LONGEST_PIECE) {
        gort__print_flush(out);
    }
    va_list arguments;
    va_start(arguments, format);
    out->length += gort__vformat(out->buffer + out->length, LONGEST_PIECE, format, arguments);
    va_end(arguments);
}

void gort__print_escaped(struct output *out, const char *text) {
    while (*text) {
        uint32_t code = 0;
        size_t length = gort__utf8_decode(text, &code);
        if (length == 0 || gort__is_control(code)) {
            unsigned byte = (unsigned char)*text++;
            gort__print(out, "\\x%x%x", byte >> 4, byte & 15);
        } else {
            gort__print(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)length, text);
            text += length;
        }
    }
}
