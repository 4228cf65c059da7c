/* requests.h: the observer's echo client. Each event of the ledger is a request of one byte, sent
 * when it is due whether or not earlier ones have been answered, and done when it comes back. */
#ifndef BENCH_REQUESTS_H
#define BENCH_REQUESTS_H

#include <stdint.h>

/* Opens the ledger's kept connections. If it has none, each request opens its own. */
void requests_begin(void);

/* Sends requests and takes replies until the given time. */
void requests_run_until(int64_t end);

#endif
