/* A look-up that never ends. This getaddrinfo stands in for libc's, so no query is sent. */
#include "go.h"

#include <gort-curl.h>
#include <netdb.h>
#include <unistd.h>

static gort_ctx *_Atomic caller;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    (void)name, (void)service, (void)hints, (void)found;
    gort_ctx_cancel(caller);
    for (;;) {
        pause();
    }
}

TEST(a_cancelled_transfer_does_not_wait_for_its_look_up) {
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, "http://stalled.invalid/");
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    GORT_WITH_DEADLINE(GORT_FOREVER);
    caller = gort_ctx_retain(gort_ctx_current());
    CHECK_EQ(gort_curl_perform(easy, GORT_FOREVER), -ECANCELED);
    curl_easy_cleanup(easy);
}
