/* gort-curl.h as released in 0.2.0, without its comments. It never changes. */
/* clang-format off */
#ifndef GORT_CURL_H
#define GORT_CURL_H
#include <curl/curl.h>
#include <gort.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
int gort_curl_perform(CURL *easy, gort_time deadline);
const char *gort_curl_strerror(int result);
void gort_curl_close_idle(void);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
