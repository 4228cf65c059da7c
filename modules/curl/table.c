#include "table.h"

#include <fcntl.h>
#include <gort.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The table starts with 64 slots, of which the program has some. A slot costs 8 bytes. */
enum { ROOM_AT_FIRST = 32, FIRST_STEP = 16384, GROWTH = 4 };

static gort_mutex lock;
static _Atomic long room = ROOM_AT_FIRST; /* raised under the lock, once the slots exist */

static void enlarge(long size) {
    long limit = sysconf(_SC_OPEN_MAX);
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd >= 0) {
        int highest = fcntl(fd, F_DUPFD_CLOEXEC, (int)(size < limit ? size : limit) - 1);
        close(fd);
        if (highest >= 0) {
            close(highest);
        }
    }
}

void gort__table_reserve(long count) {
    if (count <= room) {
        return;
    }
    gort_mutex_lock(&lock);
    if (count > room) {
        long size = room == ROOM_AT_FIRST ? FIRST_STEP : GROWTH * room;
        enlarge(size);
        room = size;
    }
    gort_mutex_unlock(&lock);
}
