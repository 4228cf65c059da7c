/* pubsub.h: who listens to which topic. (Redis calls a topic a channel.) */
#ifndef EXAMPLE_PUBSUB_H
#define EXAMPLE_PUBSUB_H

#include "resp.h"

#include <gort.h>

enum { MAX_TOPICS_EACH = 64 };

struct client {
    gort_fd fd;
    gort_writer *output;
    int topics; /* only the client's own goroutine uses this */
};

/* Returns whether the bytes were taken. A client that has no room in time is disconnected. */
bool client_write(struct client *client, const char *data, size_t size, gort_duration patience);
/* The same for a result of resp_encode, which it frees. */
bool client_send(struct client *client, struct bytes message, gort_duration patience);

/* Subscribes the client, and sends it the confirmation or an error. */
void subscribe(struct client *client, struct bytes topic);

/* Once this returns, no publisher touches the client. */
void unsubscribe_all(struct client *client);

/* Returns the number of subscribers that the payload was queued for. */
int publish(struct bytes topic, struct bytes payload);

#endif
