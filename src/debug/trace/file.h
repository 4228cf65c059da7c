/* file.h: the JSON document that a trace is written to. Owner: the trace's writer.
 *
 * Each write to a regular file ends with the closing brackets, and the next one overwrites them. So
 * the file is valid JSON even if the process is killed or the disk fills. */
#ifndef GORT_DEBUG_TRACE_FILE_H
#define GORT_DEBUG_TRACE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { TRACE_BATCH_SIZE = 128 << 10, TRACE_EVENT_SIZE = 16 << 10 };

struct trace_file {
    int fd;
    bool regular;
    bool has_events;
    int error;
    off_t written; /* not counting the brackets */
    size_t length;
    char text[TRACE_BATCH_SIZE + 2 * TRACE_EVENT_SIZE];
};

/* Returns 0 or a negative errno. */
int gort__trace_file_open(struct trace_file *file, const char *path);
/* Returns 0 or the first error in writing, after which nothing more was written. */
int gort__trace_file_flush(struct trace_file *file);
int gort__trace_file_close(struct trace_file *file, uint64_t dropped);

/* Begins an element of the array of events, which may take TRACE_EVENT_SIZE. The rest add to it. */
void gort__json_next(struct trace_file *file);
void gort__json_raw(struct trace_file *file, const char *json);
void gort__json_number(struct trace_file *file, uint64_t value);
void gort__json_microseconds(struct trace_file *file, int64_t ns);
/* Quotes up to 1024 bytes of any text. */
void gort__json_string(struct trace_file *file, const char *text);

#endif
