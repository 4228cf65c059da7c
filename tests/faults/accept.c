/* accept.c: Linux passes on the errors of connections that failed while they were queued. */
#include "go.h"
#include "inject.h"

#include <limits.h>

TEST(accept_passes_over_failed_connections, "procs=1") {
    static const int errors[] = {ECONNABORTED, ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                                 ENONET,       EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
    gort_fd listener = gort_listen("tcp", "127.0.0.1:0");
    gort_addr bound;
    char address[64];
    CHECK_EQ(gort_local_addr(listener, &bound), 0);
    CHECK_GT(gort_addr_format(&bound, address, sizeof address), 0);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        CHECK_GE(gort_dial("tcp", address, GORT_FOREVER), 0);
        inject(CALL_ACCEPT, errors[i], 3 * (long)i + 1, 3 * (long)i + 2); /* of three calls */
        CHECK_GE(gort_accept(listener, GORT_FOREVER), 0);
    }
    CHECK_EQ(injected_kinds(), CALL_ACCEPT);
    inject(CALL_ACCEPT, EPROTO, 1, LONG_MAX); /* for good, so it is the listener's own */
    CHECK_EQ(gort_accept(listener, GORT_FOREVER), -EPROTO);
}
