/* One read is taken to bring a whole message. */
#include "bug.h"

BUG(short_read, GORT_SIM_PANIC, 0) {
    gort_fd listener = gort_listen("tcp", "127.0.0.1:0");
    GORT_DEFER_CLOSE(listener);
    gort_addr address;
    char text[64];
    gort_local_addr(listener, &address);
    gort_addr_format(&address, text, sizeof text);
    gort_fd client = gort_dial("tcp", text, GORT_FOREVER);
    GORT_DEFER_CLOSE(client);
    gort_fd server = gort_accept(listener, GORT_FOREVER);
    GORT_DEFER_CLOSE(server);

    uint32_t sent = 0x01020304, received = 0;
    EXPECT(gort_write(client, &sent, sizeof sent, NULL, GORT_FOREVER) == 0);
    size_t size = 0;
    do {
        size +=
            (size_t)gort_read(server, (char *)&received + size, sizeof sent - size, GORT_FOREVER);
    } while (fixed && size < sizeof sent);
    EXPECT(received == sent);
}
