#include "os/alarm.h"

#include "os/call.h"
#include "os/clock.h"
#include "os/death.h"
#include "os/thread.h"

int gort__os_alarm_start(int signo, void *tag, int64_t period) {
    struct { /* the kernel's struct sigevent */
        void *tag;
        int signo, notify, thread_id, padding[11];
    } event = {tag, signo, SIGEV_THREAD_ID, gort__os_thread_id(), {0}};
    int alarm = 0;
    long result = GORT_OS_SYSCALL(SYS_timer_create, CLOCK_MONOTONIC, &event, &alarm);
    if (result < 0) {
        return (int)result;
    }
    struct itimerspec setting = {gort__os_timespec(period), gort__os_timespec(period)};
    GORT_OS_SYSCALL(SYS_timer_settime, alarm, 0, &setting, NULL);
    return alarm;
}

void gort__os_alarm_stop(int alarm) {
    GORT_OS_SYSCALL(SYS_timer_delete, alarm);
}

void gort__os_die_on_return(int signo) {
    gort__os_prepare_to_die();
    GORT_OS_CALL(sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL));
    GORT_OS_SYSCALL(SYS_tgkill, getpid(), gort__os_thread_id(), signo);
}
