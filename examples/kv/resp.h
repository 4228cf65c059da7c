/* resp.h: the Redis protocol, version 2. */
#ifndef EXAMPLE_RESP_H
#define EXAMPLE_RESP_H

#include <gort.h>

enum { RESP_MAX_COMMAND = 64 * 1024, RESP_MAX_WORDS = 32 };

/* Any bytes, with no terminator. */
struct bytes {
    char *data;
    size_t size;
};

struct resp_command {
    struct bytes words[RESP_MAX_WORDS]; /* these point into the storage */
    size_t count, used;                 /* of words, which is 0 for an empty line, and of storage */
    char storage[RESP_MAX_COMMAND];
};

/* Reads an array of strings, or a line of words as typed into telnet. Returns 0, -EPIPE at the end
 * of the input, -EPROTO if it is malformed, -EMSGSIZE if it is too large, or a read's error. */
int resp_read(gort_reader *input, struct resp_command *command);

/* Returns `prefix`, each string in the protocol's form, and `suffix`, in memory to be freed.
 * Its data is NULL if memory is short. */
struct bytes resp_encode(const char *prefix, const struct bytes *strings, size_t count,
                         const char *suffix);

/* Orders as strcmp does, but shorter strings first. */
int bytes_compare(struct bytes a, struct bytes b);

#endif
