/* kv: GET, SET, PUBLISH, SUBSCRIBE and PING, in the Redis protocol.
 *
 *     kv [ADDRESS]
 *     redis-cli set greeting hello
 *
 * Each client has a goroutine that runs its commands, and a writer that it shares with publishers.
 * Replies to pipelined commands leave in one system call, though nothing here flushes.
 * The limits are at the top of resp.h, store.h and pubsub.h. */
#include "pubsub.h"
#include "server.h"
#include "store.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { OUTPUT_LIMIT = 4 * RESP_MAX_COMMAND };
#define WRITE_TIMEOUT (10 * GORT_SECOND)

static void reply(struct client *client, const char *line) {
    client_write(client, line, strlen(line), WRITE_TIMEOUT);
}

static bool is(const struct resp_command *command, const char *name) {
    struct bytes word = command->words[0];
    return word.size == strlen(name) && strncasecmp(word.data, name, word.size) == 0;
}

static void execute(struct client *client, const struct resp_command *command) {
    const struct bytes *words = command->words;
    if (is(command, "SUBSCRIBE") && command->count > 1) {
        for (size_t i = 1; i < command->count; i++)
            subscribe(client, words[i]);
    } else if (client->topics > 0) {
        reply(client, "-ERR a subscriber may only SUBSCRIBE\r\n");
    } else if (is(command, "GET") && command->count == 2) {
        client_send(client, store_get(words[1]), WRITE_TIMEOUT);
    } else if (is(command, "SET") && command->count == 3) {
        reply(client, store_set(words[1], words[2]) ? "+OK\r\n" : "-OOM the store is full\r\n");
    } else if (is(command, "PUBLISH") && command->count == 3) {
        char count[32];
        snprintf(count, sizeof count, ":%d\r\n", publish(words[1], words[2]));
        reply(client, count);
    } else if (is(command, "PING") && command->count == 1) {
        reply(client, "+PONG\r\n");
    } else {
        reply(client, "-ERR expected GET key, SET key value, PUBLISH channel message, "
                      "SUBSCRIBE channel... or PING\r\n");
    }
}

static void handle(gort_fd fd, gort_ctx *draining, void *arg) {
    (void)arg;
    struct client client = {.fd = fd, .output = gort_writer_new(fd, OUTPUT_LIMIT)};
    GORT_DEFER_FREE(client.output);
    gort_reader *input = gort_reader_new(fd, RESP_MAX_COMMAND);
    GORT_DEFER_FREE(input);
    struct resp_command command;
    int error = 0;
    while (input && client.output && await_request(input, draining, INT64_MAX) &&
           (error = resp_read(input, &command)) == 0) {
        if (command.count > 0)
            execute(&client, &command);
    }
    if (error == -EMSGSIZE || error == -EPROTO)
        reply(&client, error == -EPROTO ? "-ERR Protocol error: malformed command\r\n"
                                        : "-ERR Protocol error: over 64 KiB or 32 words\r\n");
    unsubscribe_all(&client);
}

static int run(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: kv [ADDRESS]\nThe default is 127.0.0.1:6379.\n", stderr);
        return 2;
    }
    return serve(argc == 2 ? argv[1] : "127.0.0.1:6379", WRITE_TIMEOUT, handle, NULL);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
