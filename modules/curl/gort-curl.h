/* gort-curl.h: libcurl transfers that park instead of blocking. Link with gort-curl.
 *
 * The rules at the top of gort.h hold here too. */
#ifndef GORT_CURL_H
#define GORT_CURL_H

#include <curl/curl.h>
#include <gort.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* [parks] [cancels] curl_easy_perform that occupies no thread while it waits. The handle keeps
 * its connections and cached names for its next transfer, in any goroutine. It sets
 * CURLOPT_NOSIGNAL.
 * The handle's callbacks run in the caller. They may park, which occupies the thread meanwhile, but
 * must not panic, throw or call gort_exit.
 * Returns a CURLcode, which is never negative, or -ECANCELED or -ETIMEDOUT, after which the
 * transfer has been abandoned and the handle can be used again. Without starting, returns -EAGAIN
 * for GORT_NO_WAIT, or -EINVAL if `easy` is NULL. */
int gort_curl_perform(CURL *easy, gort_time deadline);

/* Returns a result of gort_curl_perform in words. */
const char *gort_curl_strerror(int result);

/* curl_easy_cleanup, which also closes the connections that gort_curl_perform has kept. */
void gort_curl_cleanup(CURL *easy);

/* curl_easy_reset, which keeps those connections if the same goroutine makes the next transfer. */
void gort_curl_reset(CURL *easy);

/* libcurl does not tell gort when a handle is freed or reset, so code that includes this header
 * calls those two in place of libcurl's. */
#define curl_easy_cleanup gort_curl_cleanup
#define curl_easy_reset gort_curl_reset

/* [parks] Makes every handle that is not in a transfer forget its connections and cached names,
 * with those from CURLOPT_RESOLVE. If code that does not include this header has freed a handle,
 * call this before curl_global_cleanup or unloading the library. */
void gort_curl_close_idle(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
