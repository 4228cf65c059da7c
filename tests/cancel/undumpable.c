/* Linked into a suite, this runs each of its cases as a daemon that has given up root does. */
#include "test.h"

#include <sys/prctl.h>
#include <unistd.h>

__attribute__((constructor)) static void give_up_root(void) {
    enum { NOBODY = 65534 };
    CHECK(getuid() != 0 || setuid(NOBODY) == 0);
    CHECK_EQ(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), 0);
}
