/* clock.h: virtual time, and alarms. An alarm that is due waits its turn like a goroutine, so
 * whatever else happens at that instant may come before it or after. */
#ifndef GORT_SIM_CLOCK_H
#define GORT_SIM_CLOCK_H

#include "strategy.h"

/* Off when zeroed. */
struct alarm {
    struct actor actor;
    void (*ring)(struct alarm *alarm); /* on the loop's stack, with the alarm off again */
    int64_t when;
    uint64_t serial; /* orders those of one time */
    uint32_t slot;   /* in the heap */
    enum { ALARM_OFF, ALARM_SET, ALARM_DUE } state;
};

void gort__sim_clock_begin(void);
/* Turns every alarm off, and so disarms every timer. */
void gort__sim_clock_end(void);

void gort__sim_alarm_set(struct alarm *alarm, void (*fn)(struct alarm *alarm), int64_t when);
void gort__sim_alarm_cancel(struct alarm *alarm);

/* Offers the alarms that are due. */
void gort__sim_clock_offer_due(void);
/* For when nobody can act: moves on to the next alarm. Returns false if there is none. */
bool gort__sim_clock_jump(void);

/* When the next alarm is due, and when one that `random` picks is; or NEVER. */
int64_t gort__sim_clock_next_alarm(void);
int64_t gort__sim_clock_any_alarm(uint64_t random);
/* The length of the longest timer that is armed or has fired. */
int64_t gort__sim_clock_longest_alarm(void);

/* Disarms the host's timers. */
void gort__sim_clock_crash(int host);

/* Lets the time of one step pass. */
void gort__sim_clock_creep(void);
void gort__sim_clock_note_yield(void);
/* A goroutine has started, ended or been woken by another, so the run is not merely spinning. */
void gort__sim_clock_note_progress(void);
/* Whether that has not happened for long. The creep is then faster, so nobody may be kept waiting.
 */
bool gort__sim_clock_sees_polling(void);

/* `now + duration`, which stops short of overflowing. */
int64_t gort__sim_after(int64_t duration);

#endif
