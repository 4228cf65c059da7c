#include "pubsub.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long a subscriber whose writer is full may hold up everyone else. */
#define PATIENCE (2 * GORT_SECOND)

struct subscription {
    struct subscription *next;
    struct client *client;
    struct bytes topic;
    char storage[];
};

/* A gort mutex, unlike a pthread one, may be held while its goroutine parks. */
static gort_mutex lock;
static struct subscription *subscriptions;

bool client_write(struct client *client, const char *data, size_t size, gort_duration patience) {
    int error = data ? gort_writer_write(client->output, data, size, GORT_NO_WAIT) : -ENOMEM;
    if (error == -EAGAIN) /* only now is it worth reading the clock */
        error = gort_writer_write(client->output, data, size, gort_after(patience));
    if (error)
        gort_close(client->fd); /* its own goroutine gets -EBADF, even if the number is reused */
    return !error;
}

bool client_send(struct client *client, struct bytes message, gort_duration patience) {
    GORT_DEFER(free, message.data);
    return client_write(client, message.data, message.size, patience);
}

static bool add_subscription(struct client *client, struct bytes topic) {
    for (const struct subscription *s = subscriptions; s; s = s->next) {
        if (s->client == client && bytes_compare(s->topic, topic) == 0)
            return true;
    }
    struct subscription *s =
        client->topics < MAX_TOPICS_EACH ? malloc(sizeof *s + topic.size) : NULL;
    if (!s)
        return false;
    s->next = subscriptions;
    s->client = client;
    s->topic = (struct bytes){memcpy(s->storage, topic.data, topic.size), topic.size};
    subscriptions = s;
    client->topics++;
    return true;
}

void subscribe(struct client *client, struct bytes topic) {
    gort_mutex_lock(&lock); /* held until the confirmation is queued, so no message precedes it */
    GORT_DEFER_UNLOCK(&lock);
    struct bytes reply;
    if (add_subscription(client, topic)) {
        char count[32];
        snprintf(count, sizeof count, ":%d\r\n", client->topics);
        reply = resp_encode("*3\r\n$9\r\nsubscribe\r\n", &topic, 1, count);
    } else {
        reply = resp_encode("-ERR too many subscriptions\r\n", NULL, 0, "");
    }
    client_send(client, reply, PATIENCE);
}

void unsubscribe_all(struct client *client) {
    if (client->topics == 0)
        return;
    gort_mutex_lock(&lock);
    GORT_DEFER_UNLOCK(&lock);
    for (struct subscription **link = &subscriptions; *link;) {
        struct subscription *s = *link;
        if (s->client == client) {
            *link = s->next;
            free(s);
        } else {
            link = &s->next;
        }
    }
    client->topics = 0;
}

int publish(struct bytes topic, struct bytes payload) {
    const struct bytes strings[] = {topic, payload};
    int reached = 0;
    gort_mutex_lock(&lock);
    GORT_DEFER_UNLOCK(&lock);
    for (const struct subscription *s = subscriptions; s; s = s->next) {
        if (bytes_compare(s->topic, topic) == 0) {
            struct bytes message = resp_encode("*3\r\n$7\r\nmessage\r\n", strings, 2, "");
            reached += client_send(s->client, message, PATIENCE);
        }
    }
    return reached;
}
