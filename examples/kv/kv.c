/* kv: GET, SET, PUBLISH, SUBSCRIBE and PING, in the Redis protocol.
 *
 *     kv [ADDRESS]
 *     redis-cli set greeting hello
 *
 * Each client has two goroutines. One reads and runs its commands. The other writes whatever
 * arrives in its outbox, a channel fed by the first and by publishers.
 * The limits are at the top of resp.h, store.h and pubsub.h. */
#include "pubsub.h"
#include "server.h"
#include "store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { OUTBOX_SIZE = 128 };
#define WRITE_TIMEOUT (10 * GORT_SECOND)

static void reply(struct client *client, const char *line) {
    client_send(client, resp_encode(line, NULL, 0, "\r\n"), GORT_FOREVER);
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
        reply(client, "-ERR a subscriber may only SUBSCRIBE");
    } else if (is(command, "GET") && command->count == 2) {
        client_send(client, store_get(words[1]), GORT_FOREVER);
    } else if (is(command, "SET") && command->count == 3) {
        reply(client, store_set(words[1], words[2]) ? "+OK" : "-OOM the store is full");
    } else if (is(command, "PUBLISH") && command->count == 3) {
        char count[32];
        snprintf(count, sizeof count, ":%d", publish(words[1], words[2]));
        reply(client, count);
    } else if (is(command, "PING") && command->count == 1) {
        reply(client, "+PONG");
    } else {
        reply(client, "-ERR expected GET key, SET key value, PUBLISH channel message, "
                      "SUBSCRIBE channel... or PING");
    }
}

static void read_commands(struct client *client) {
    gort_reader *input = gort_reader_new(client->fd, RESP_MAX_COMMAND);
    struct resp_command command;
    int error = -ENOMEM;
    while (input && (error = resp_read(input, &command)) == 0) {
        if (command.count > 0)
            execute(client, &command);
    }
    gort_reader_free(input);
    if (error == -EMSGSIZE || error == -EPROTO)
        reply(client, error == -EPROTO ? "-ERR Protocol error: malformed command"
                                       : "-ERR Protocol error: over 64 KiB or 32 words");
}

/* It empties the outbox even after a failure, so that no sender waits for ever. */
static void write_outbox(void *arg) {
    const struct client *client = arg;
    struct bytes message;
    while (gort_chan_recv(client->outbox, &message) == 0) {
        if (gort_write(client->fd, message.data, message.size, NULL, gort_after(WRITE_TIMEOUT)) < 0)
            gort_close(client->fd);
        free(message.data);
    }
}

static void handle(gort_fd fd, void *arg) {
    (void)arg;
    struct client client = {.fd = fd, .outbox = gort_chan_new(sizeof(struct bytes), OUTBOX_SIZE)};
    GORT_DEFER_RELEASE(client.outbox);
    gort_waitgroup writer = {0};
    if (!client.outbox || gort_waitgroup_go(&writer, write_outbox, &client) < 0)
        return;
    read_commands(&client);
    unsubscribe_all(&client);
    gort_chan_close(client.outbox);
    gort_waitgroup_wait(&writer);
}

static int run(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: kv [ADDRESS]\nThe default is 127.0.0.1:6379.\n", stderr);
        return 2;
    }
    return serve(argc == 2 ? argv[1] : "127.0.0.1:6379", handle, NULL);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
