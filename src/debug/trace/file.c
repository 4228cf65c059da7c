#include "debug/trace/file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/report.h"
#include "base/utf8.h"
#include "os/file.h"

enum { STRING_SIZE = 1024 };

static const char brackets[] = "\n]}\n";

void gort__json_raw(struct trace_file *file, const char *json) {
    size_t length = strlen(json);
    memcpy(file->text + file->length, json, length);
    file->length += length;
}

static void put_digits(struct trace_file *file, uint64_t value, int at_least) {
    char digits[24] = "";
    char *first = &digits[sizeof digits - 1];
    for (; value > 0 || at_least > 0; value /= 10, at_least--) {
        *--first = (char)('0' + value % 10);
    }
    gort__json_raw(file, first);
}

void gort__json_number(struct trace_file *file, uint64_t value) {
    put_digits(file, value, 1);
}

void gort__json_microseconds(struct trace_file *file, int64_t ns) {
    uint64_t value = ns < 0 ? 0 : (uint64_t)ns;
    put_digits(file, value / 1000, 1);
    file->text[file->length++] = '.';
    put_digits(file, value % 1000, 3);
}

void gort__json_string(struct trace_file *file, const char *text) {
    const unsigned char *next = (const unsigned char *)text;
    file->text[file->length++] = '"';
    while (*next && (const char *)next - text < STRING_SIZE) {
        uint32_t code = 0;
        size_t length = gort__utf8_decode((const char *)next, &code);
        if (length == 0) {
            gort__json_raw(file, "\\ufffd");
            next++;
        } else if (*next < ' ' || *next == '"' || *next == '\\' || *next == 0x7f) {
            file->length += gort__format(file->text + file->length, sizeof "\\u0000", "\\u00%x%x",
                                         *next / 16U, *next % 16U);
            next++;
        } else {
            for (; length > 0; length--) {
                file->text[file->length++] = (char)*next++;
            }
        }
    }
    file->text[file->length++] = '"';
}

static int write_out(struct trace_file *file, const char *text, size_t length) {
    for (size_t done = 0; done < length;) {
        long result = file->regular
                          ? GORT_OS_SYSCALL(SYS_pwrite64, file->fd, text + done, length - done,
                                            file->written + (off_t)done)
                          : GORT_OS_SYSCALL(SYS_write, file->fd, text + done, length - done);
        if (result <= 0 && result != -EINTR) {
            return result < 0 ? (int)result : -EIO;
        }
        done += result < 0 ? 0 : (size_t)result;
    }
    return 0;
}

/* Writes the batch and then `ending`. If that fails, a regular file goes back to how it was. */
static int write_batch(struct trace_file *file, const char *ending) {
    size_t length = file->length;
    if (file->error == 0) {
        gort__json_raw(file, ending);
        file->error = write_out(file, file->text, file->length);
        if (file->error == 0) {
            file->written += (off_t)length;
        } else if (file->regular && file->written > 0) {
            GORT_OS_SYSCALL(SYS_ftruncate, file->fd, file->written + (off_t)strlen(brackets));
            write_out(file, brackets, strlen(brackets));
        }
    }
    file->length = 0;
    return file->error;
}

int gort__trace_file_flush(struct trace_file *file) {
    return file->length > 0 ? write_batch(file, file->regular ? brackets : "") : file->error;
}

void gort__json_next(struct trace_file *file) {
    if (file->length >= TRACE_BATCH_SIZE) {
        gort__trace_file_flush(file);
    }
    gort__json_raw(file, file->has_events ? ",\n" : "\n");
    file->has_events = true;
}

int gort__trace_file_open(struct trace_file *file, const char *path) {
    file->fd = gort__os_file_create(path);
    if (file->fd < 0) {
        return file->fd;
    }
    struct stat status;
    file->regular = GORT_OS_CALL(fstat(file->fd, &status)) == 0 && S_ISREG(status.st_mode);
    file->has_events = false;
    file->error = 0;
    file->written = 0;
    gort__json_raw(file, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    return 0;
}

int gort__trace_file_close(struct trace_file *file, uint64_t dropped) {
    char ending[64];
    gort__format(ending, sizeof ending, "\n],\"otherData\":{\"dropped_events\":%lu}}\n", dropped);
    int error = write_batch(file, ending);
    int closed = gort__os_file_close(file->fd);
    return error != 0 ? error : closed;
}
