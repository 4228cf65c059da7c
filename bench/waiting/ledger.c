#include "ledger.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ledger *ledger;

void ledger_create(int64_t events) {
    off_t size = (off_t)(sizeof *ledger + (size_t)events * sizeof *ledger->done);
    int fd = memfd_create("ledger", 0);
    if (fd < 0 || ftruncate(fd, size) != 0 || dup2(fd, LEDGER_FD) < 0)
        fail("cannot make a ledger: %s", strerror(errno));
    ledger_attach();
    ledger->events = events;
}

void ledger_attach(void) {
    struct stat file;
    if (fstat(LEDGER_FD, &file) != 0 || file.st_size < (off_t)sizeof *ledger)
        fail("there is no ledger: a cell is run by bench-observer");
    ledger = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, LEDGER_FD, 0);
    if (ledger == MAP_FAILED)
        fail("cannot map the ledger: %s", strerror(errno));
}

int64_t first_not_due(int64_t event) {
    int64_t now = now_ns();
    while (event < ledger->events && due_time(event) <= now)
        event++;
    return event;
}
