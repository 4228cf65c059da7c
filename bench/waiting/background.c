/* background.c: what keeps the Ps busy. The twin of ../go/background.go. */
#include "cell.h"
#include "ledger.h"
#include "support.h"

#include <pthread.h>
#include <unistd.h>

static void take_turn(void) {
    compute(0, ledger->turn_steps);
    ledger->turns++;
}

static void loop(void *unused) {
    (void)unused;
    for (;;)
        take_turn();
}

static void work_and_yield(void *unused) {
    (void)unused;
    for (;;) {
        take_turn();
        gort_yield();
    }
}

static void work_and_sleep(void *unused) {
    (void)unused;
    for (;;) {
        take_turn();
        MUST(gort_sleep(PAUSE_MICROS * GORT_MICROSECOND));
    }
}

static void work_and_block(void *unused) {
    (void)unused;
    for (;;) {
        take_turn();
        usleep(PAUSE_MICROS);
    }
}

static void work_under_mutex(void *unused) {
    (void)unused;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (;;) {
        pthread_mutex_lock(&mutex);
        take_turn();
        pthread_mutex_unlock(&mutex);
    }
}

static void return_ball(void *table) {
    for (;;) {
        take(table);
        take_turn();
        put(table, 0);
    }
}

static void serve_ball(void *unused) {
    (void)unused;
    gort_chan *table = make_chan(0);
    MUST(gort_go(return_ball, table));
    put(table, 0);
    return_ball(table);
}

static void chain(void *unused) {
    take_turn();
    MUST(gort_go(chain, unused));
}

static void call_and_send(void *results) {
    for (;;) {
        usleep(CALL_MICROS);
        put(results, 0);
    }
}

static void count_calls(void *unused) {
    (void)unused;
    gort_chan *results = make_chan(CALL_BUFFER);
    for (int64_t i = 0; i < ledger->crowd; i++)
        MUST(gort_go(call_and_send, results));
    for (;;) {
        take(results);
        ledger->turns++;
    }
}

static void nothing(void *unused) {
    (void)unused;
}

static const struct background {
    const char *name;
    gort_fn run;
    int64_t members; /* how many of the crowd each start of `run` accounts for */
} backgrounds[] = {
    {"loop", loop, 1},
    {"yield", work_and_yield, 1},
    {"sleep", work_and_sleep, 1},
    {"usleep", work_and_block, 1},
    {"mutex", work_under_mutex, 1},
    {"pingpong", serve_ball, 2},
    {"chain", chain, 1},
    {"calls", count_calls, INT32_MAX},
    {"none", nothing, INT32_MAX},
};

void background_start(const char *name) {
    for (size_t i = 0; i < sizeof backgrounds / sizeof *backgrounds; i++) {
        if (strcmp(backgrounds[i].name, name) == 0) {
            for (int64_t size = 0; size < ledger->crowd; size += backgrounds[i].members)
                MUST(gort_go(backgrounds[i].run, NULL));
            return;
        }
    }
    fail("there is no background \"%s\"", name);
}
