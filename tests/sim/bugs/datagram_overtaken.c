/* The last update to arrive is taken for the latest. */
#include "bug.h"

BUG(datagram_overtaken, GORT_SIM_PANIC, 0) {
    gort_fd replica = gort_listen("udp", "127.0.0.1:0");
    GORT_DEFER_CLOSE(replica);
    gort_fd primary = gort_listen("udp", "127.0.0.1:0");
    GORT_DEFER_CLOSE(primary);
    gort_addr address;
    gort_local_addr(replica, &address);
    for (int version = 1; version <= 2; version++) {
        EXPECT(gort_sendto(primary, &version, sizeof version, &address, GORT_FOREVER) == 0);
    }
    int kept = 0;
    for (int i = 0, version; i < 2; i++) {
        EXPECT(gort_recvfrom(replica, &version, sizeof version, NULL, GORT_FOREVER) > 0);
        kept = fixed && version < kept ? kept : version;
    }
    EXPECT(kept == 2);
}
