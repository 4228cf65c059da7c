/* file.h: the JSON document that a trace is written to. Owner: the trace's writer.
 *
 * Each write to a regular file ends with the closing brackets, and the next one overwrites them. So
 * the file is valid JSON even if the process is killed or the disk fills. */
#ifndef GORT_DEBUG_TRACE_FILE_H
#define GORT_DEBUG_TRACE_FILE_H

#include <stdint.h>

/* Returns 0 or a negative errno. */
int gort__trace_file_open(const char *path);
/* Returns 0 or the first error in writing, after which nothing more was written. */
int gort__trace_file_flush(void);
int gort__trace_file_close(uint64_t dropped);

/* Begins an element of the array of events, which may take up to 4 KiB. The rest add to it. */
void gort__json_next(void);
void gort__json_raw(const char *json);
void gort__json_number(uint64_t value);
void gort__json_microseconds(int64_t ns);
/* Quotes up to 255 bytes of any text. */
void gort__json_string(const char *text);

#endif
