/* servers.h: real databases, each on a free port of 127.0.0.1 and in a temporary directory. One
 * that is not stopped ends with the thread that started it. */
#ifndef TEST_SERVERS_H
#define TEST_SERVERS_H

#include <sys/types.h>

struct server {
    pid_t pid;
    int port;
    char directory[32];
};

/* Each returns once the port takes connections. */
struct server redis_start(void);
struct server postgres_start(void);

void server_stop(const struct server *server);

#endif
