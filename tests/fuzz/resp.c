/* resp.c: the input is what a client sends to examples/kv. */
#include "kv/resp.h"
#include "no_runtime.h"

struct client {
    const char *data;
    size_t left, at_once;
};

static ssize_t read_client(void *source, void *buf, size_t size, gort_time deadline) {
    struct client *client = source;
    (void)deadline;
    size = size < client->at_once ? size : client->at_once;
    size = size < client->left ? size : client->left;
    memcpy(buf, client->data, size);
    client->data += size;
    client->left -= size;
    return (ssize_t)size;
}

static int read_first(struct client client, struct resp_command *command) {
    gort_reader *input = gort_reader_new_with(read_client, &client, RESP_MAX_COMMAND);
    REQUIRE(input);
    int error = resp_read(input, command);
    gort_reader_free(input);
    return error;
}

static void check_same(const struct resp_command *a, const struct resp_command *b) {
    REQUIRE(a->count == b->count && a->count <= RESP_MAX_WORDS);
    for (size_t i = 0; i < a->count; i++) {
        REQUIRE(lies_within(a->words[i].data, a->words[i].size, a->storage, sizeof a->storage));
        REQUIRE(bytes_compare(a->words[i], b->words[i]) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct resp_command command, again;
    int error = read_first((struct client){(const char *)data, size, SIZE_MAX}, &command);
    REQUIRE(error == 0 || error == -EPIPE || error == -EPROTO || error == -EMSGSIZE);

    /* However the bytes are split between reads, the verdict is the same. */
    REQUIRE(read_first((struct client){(const char *)data, size, 1}, &again) == error);
    if (error) {
        return 0;
    }
    check_same(&command, &again);

    /* It survives a round trip, and is not accepted without its last byte. */
    char prefix[32];
    snprintf(prefix, sizeof prefix, "*%zu\r\n", command.count);
    struct bytes encoded = resp_encode(prefix, command.words, command.count, "");
    REQUIRE(encoded.data);
    REQUIRE(read_first((struct client){encoded.data, encoded.size, SIZE_MAX}, &again) == 0);
    check_same(&command, &again);
    REQUIRE(read_first((struct client){encoded.data, encoded.size - 1, SIZE_MAX}, &again) ==
            -EPIPE);
    free(encoded.data);
    return 0;
}
