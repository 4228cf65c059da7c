#include "os/death_signal.h"

#include <fcntl.h>
#include <signal.h>

#include "os/call.h"
#include "os/fd.h"

static void control(int fd, int command, long value) {
    gort__os_call(SYS_fcntl, fd, command, value, 0);
}

void gort__os_death_signal_arm(struct os_death_signal *death, pid_t group) {
    int ends[2];
    if (gort__os_call(SYS_pipe2, (long)ends, O_CLOEXEC, 0, 0) != 0) {
        return;
    }
    *death = (struct os_death_signal){{gort__os_fd_lift(ends[0]), gort__os_fd_lift(ends[1])}};
    if (death->ends[0] < 0 || death->ends[1] < 0) {
        gort__os_death_signal_disarm(death);
        return;
    }
    control(death->ends[0], F_SETPIPE_SZ, 1); /* a user's pipes share an allowance of pages */
    for (int i = 0; i < 2; i++) {             /* either may be closed first */
        control(death->ends[i], F_SETSIG, SIGTERM);
        control(death->ends[i], F_SETOWN, -group);
        control(death->ends[i], F_SETFL, O_ASYNC);
    }
}

void gort__os_death_signal_disarm(struct os_death_signal *death) {
    for (int i = 0; i < 2; i++) {
        if (death->ends[i] > 0) {
            control(death->ends[i], F_SETFL, 0);
        }
    }
    for (int i = 0; i < 2; i++) {
        if (death->ends[i] > 0) {
            gort__os_call(SYS_close, death->ends[i], 0, 0, 0);
        }
    }
    *death = (struct os_death_signal){0};
}
