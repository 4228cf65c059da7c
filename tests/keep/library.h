/* library.h: a small library that calls back, of which several kinds are built. */
#ifndef TEST_LIBRARY_H
#define TEST_LIBRARY_H

#include <stdbool.h>

/* Calls fn(arg), and returns whether its state for the thread was as it had left it. */
typedef bool library_fn(void (*fn)(void *arg), void *arg);
library_fn library_call;

#endif
