/* alarm.h: a repeating signal for the calling thread, whether it runs or sleeps. */
#ifndef GORT_OS_ALARM_H
#define GORT_OS_ALARM_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns an id for gort__os_alarm_stop(), or a negative errno. */
int gort__os_alarm_start(int signo, void *tag, int64_t period);
void gort__os_alarm_stop(int alarm);

static inline bool gort__os_alarm_sent(const siginfo_t *info, const void *tag) {
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == tag;
}

/* Ends the process by this signal's default action, once the calling handler has returned. A core
 * file then shows the interrupted code. It calls gort__os_prepare_to_die(). */
void gort__os_die_on_return(int signo);

#endif
