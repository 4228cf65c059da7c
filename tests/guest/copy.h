/* copy.h: what a plug-in with a gort of its own does for copies.c. */
#ifndef TEST_COPY_H
#define TEST_COPY_H

struct copy {
    void (*check_preemption)(void);
    void (*check_stopping_the_world)(void);
    void (*subscribe)(int signo);
    void (*await_signal)(void);
    void (*unsubscribe)(void);
    void (*report_crashes)(void);
    void (*crash)(void);
    void (*overflow)(void);
    void (*stop)(void);
};

#endif
