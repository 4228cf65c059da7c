/* Profiles that end while dlopen, and so the loader's lock, is in the caller's frames. */
#include "go.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void while_loading(void);

void while_loading(void) {
    CHECK_EQ(gort_chan_recv_until(int_chan(0), NULL, gort_after(BRIEFLY)), -ETIMEDOUT);
    if (getenv("STOP")) {
        CHECK_EQ(gort_profile_stop(GORT_PROFILE_BLOCK), 0);
    } else if (getenv("KILL")) {
        CHECK_EQ(raise(SIGTERM), 0);
    }
    exit(0);
}

CHILD(load) {
    CHECK(signal(SIGTERM, SIG_DFL) != SIG_ERR);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_BLOCK, getenv("FILE")), 0);
    dlopen(LIBRARY_PATH, RTLD_NOW);
    FAIL("%s", dlerror());
}

static void check_written(const char *way, int status) {
    int fd = memfd_create("block", 0);
    char file[32];
    snprintf(file, sizeof file, "FILE=/dev/fd/%d", fd);
    CHECK_EQ(RUN_CHILD(load, file, way).status, status);
    static char text[1 << 16];
    static const char name[] = "called_by_the_loader";
    ssize_t size = pread(fd, text, sizeof text, 0);
    CHECK(size > 0 && memmem(text, (size_t)size, name, strlen(name)));
    close(fd);
}

TEST_PLAIN(a_constructor_may_end_a_profile) {
    check_written("KILL=1", 128 + SIGTERM);
    check_written("STOP=1", 0);
    check_written("EXIT=1", 0);
}
