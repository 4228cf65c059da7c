/* output.h: buffered text for a descriptor, without stdio or malloc. */
#ifndef GORT_DEBUG_DUMP_OUTPUT_H
#define GORT_DEBUG_DUMP_OUTPUT_H

#include "base/report.h"
#include "debug/unwind/protection.h"

/* Set `fd`, and `protection` if there is one, and zero the rest. After an error nothing is written.
 */
struct output {
    int fd;
    struct protection *protection;
    bool never_waits; /* for the monitor, in place of `fd`: standard error, by stderr_queue.h */
    int error;
    size_t length;
    char buffer[4096];
};

/* Each call adds at most 255 bytes. */
PRINTF_LIKE(2) void gort__print(struct output *out, const char *format, ...);
/* Text that is not ours. Quotes, backslashes, control characters and bytes that are not UTF-8 are
 * escaped as in C, so it stays on its line and cannot drive a terminal. */
void gort__print_escaped(struct output *out, const char *text);
/* Returns 0, or the first error. */
int gort__print_flush(struct output *out);

#endif
