/* What cannot be written to standard error now comes later, in order, or is owned up to. */
#include "base/stderr_queue.h"
#include "base/report.h"
#include "test.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LINE_SIZE = 1000, KEPT_LINES = (4 << 20) / LINE_SIZE };

static char received[6 << 20];

/* Writes numbered lines while nobody reads, then reads them all. */
static void write_then_read(int line_count) {
    int ends[2];
    CHECK_EQ(pipe2(ends, O_NONBLOCK), 0);
    CHECK_EQ(fcntl(ends[1], F_SETFL, 0), 0);
    int real_stderr = dup(STDERR_FILENO);
    CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    for (int i = 0; i < line_count; i++) {
        char line[LINE_SIZE + 1];
        gort__stderr_queue_write(line, (size_t)sprintf(line, "%*d\n", LINE_SIZE - 1, i));
    }
    char *end = received;
    for (bool drained = false; !drained;) {
        drained = gort__stderr_queue_drain();
        for (ssize_t size; (size = read(ends[0], end, 1 << 16)) > 0;) {
            end += size;
        }
    }
    CHECK_EQ(dup2(real_stderr, STDERR_FILENO), STDERR_FILENO);
}

/* Returns what follows the lines that are in order. */
static const char *skip_lines(int *count) {
    char line[LINE_SIZE + 1];
    for (const char *next = received;; next += LINE_SIZE, ++*count) {
        if (memcmp(next, line, (size_t)sprintf(line, "%*d\n", LINE_SIZE - 1, *count)) != 0) {
            return next;
        }
    }
}

TEST_PLAIN(what_fits_is_all_delivered) {
    write_then_read(KEPT_LINES);
    int count = 0;
    CHECK_STR(skip_lines(&count), "");
    CHECK_EQ(count, KEPT_LINES);
}

TEST_PLAIN(what_does_not_leaves_one_notice) {
    write_then_read(KEPT_LINES + 1500);
    int count = 0;
    CHECK_STR(skip_lines(&count),
              "\ngort: some output was dropped while standard error was full\n");
    CHECK_GE(count, KEPT_LINES);
}

/* The parent reads, since the child is about to end. */
TEST_PLAIN(a_fatal_error_is_not_among_what_is_dropped, "native") {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    int ready[2];
    CHECK_EQ(pipe(ready), 0);
    if (fork() == 0) {
        dup2(ends[1], STDERR_FILENO);
        char line[LINE_SIZE];
        memset(line, '\n', sizeof line);
        for (int i = 0; i < KEPT_LINES + 1500; i++) {
            gort__stderr_queue_write(line, sizeof line);
        }
        close(ready[1]);
        gort__fatal("the end");
    }
    close(ends[1]);
    close(ready[1]);
    CHECK_EQ(read(ready[0], received, 1), 0);
    char *end = received;
    for (ssize_t size; (size = read(ends[0], end, 1 << 16)) > 0;) {
        end += size;
    }
    CHECK_CONTAINS(received + strspn(received, "\n"), "was full\nfatal error: the end\n");
}
