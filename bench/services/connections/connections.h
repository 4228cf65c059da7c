/* connections.h: what the server and its load share. */
#ifndef BENCH_CONNECTIONS_H
#define BENCH_CONNECTIONS_H

#include "support.h"

#define REPLY "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"

double bench_requests(int64_t count);

#endif
