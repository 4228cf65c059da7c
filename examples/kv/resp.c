#include "resp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads a line, and cuts off its end. */
static int read_line(gort_reader *input, const char **line, size_t *size) {
    ssize_t got = gort_reader_until(input, '\n', line, GORT_FOREVER);
    if (got <= 0 || (*line)[got - 1] != '\n')
        return got < 0 ? (int)got : -EPIPE;
    *size = (size_t)got - (got > 1 && (*line)[got - 2] == '\r' ? 2 : 1);
    return 0;
}

/* Parses a line such as "$12". It stops counting once the length is over the limit. */
static int parse_length(const char *line, size_t size, char mark, size_t *length) {
    *length = 0;
    for (size_t i = 1; i < size; i++) {
        if (line[i] < '0' || line[i] > '9')
            return -EPROTO;
        if (*length <= RESP_MAX_COMMAND)
            *length = *length * 10 + (size_t)(line[i] - '0');
    }
    return size > 1 && line[0] == mark ? 0 : -EPROTO;
}

/* A piece lasts only until the next is read, so the command keeps a copy. */
static int add_word(struct resp_command *command, const char *word, size_t size) {
    if (command->count == RESP_MAX_WORDS || size > RESP_MAX_COMMAND - command->used)
        return -EMSGSIZE;
    char *copy = memcpy(command->storage + command->used, word, size);
    command->words[command->count++] = (struct bytes){copy, size};
    command->used += size;
    return 0;
}

static int read_string(gort_reader *input, struct resp_command *command) {
    const char *piece;
    size_t size;
    int error = read_line(input, &piece, &size);
    if (error || (error = parse_length(piece, size, '$', &size)) || size > RESP_MAX_COMMAND)
        return error ? error : -EMSGSIZE;
    ssize_t got = gort_reader_take(input, size + 2, &piece, GORT_FOREVER);
    if (got < (ssize_t)size + 2)
        return got < 0 ? (int)got : -EPIPE;
    return memcmp(piece + size, "\r\n", 2) == 0 ? add_word(command, piece, size) : -EPROTO;
}

int resp_read(gort_reader *input, struct resp_command *command) {
    const char *line;
    size_t size, count = 0;
    command->count = command->used = 0;
    int error = read_line(input, &line, &size);
    if (!error && line[0] == '*') {
        error = parse_length(line, size, '*', &count);
        while (!error && command->count < count)
            error = count > RESP_MAX_WORDS ? -EMSGSIZE : read_string(input, command);
        return error;
    }
    for (size_t at = 0; !error && at < size; at += count + 1) {
        count = strcspn(line + at, " \t\r\n");
        error = count > 0 ? add_word(command, line + at, count) : 0;
    }
    return error;
}

struct bytes resp_encode(const char *prefix, const struct bytes *strings, size_t count,
                         const char *suffix) {
    enum { FRAMING = 32 }; /* '$', a length and two line ends */
    size_t room = strlen(prefix) + strlen(suffix) + 1;
    for (size_t i = 0; i < count; i++)
        room += FRAMING + strings[i].size;
    char *start = malloc(room);
    if (!start)
        return (struct bytes){NULL, 0};
    char *at = stpcpy(start, prefix);
    for (size_t i = 0; i < count; i++) {
        at += snprintf(at, FRAMING, "$%zu\r\n", strings[i].size);
        at = stpcpy(mempcpy(at, strings[i].data, strings[i].size), "\r\n");
    }
    return (struct bytes){start, (size_t)(stpcpy(at, suffix) - start)};
}

int bytes_compare(struct bytes a, struct bytes b) {
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}
