/* Six goroutines, and three orderings: the reader looks between a reload's two halves, the flush
 * comes between the reader's two, and the audit between the flush's. Only then is a torn setting
 * both written and believed. */
#include "bug.h"

struct system {
    gort_mutex lock;
    int low, high;        /* the setting, which is right when high is low + 1 */
    int staged;           /* the reader's copy of its width */
    int on_disk, reports; /* the flush's copy, until it checks it */
};

#define LOCKED(system, ...)                 \
    do {                                    \
        gort_mutex_lock(&(system)->lock);   \
        __VA_ARGS__;                        \
        gort_mutex_unlock(&(system)->lock); \
    } while (0)

static void reload(void *arg) {
    struct system *s = arg;
    LOCKED(s, s->low = 10, s->high = fixed ? 11 : s->high);
    LOCKED(s, s->high = 11);
}

static void stage(void *arg) {
    struct system *s = arg;
    LOCKED(s, s->staged = s->high - s->low);
    LOCKED(s, s->staged = 1);
}

static void flush(void *arg) {
    struct system *s = arg;
    LOCKED(s, s->on_disk = s->staged);
    LOCKED(s, s->on_disk = 1);
}

static void audit(void *arg) {
    struct system *s = arg;
    LOCKED(s, EXPECT(s->on_disk == 1));
}

static void report(void *arg) {
    struct system *s = arg;
    for (int i = 0; i < 3; i++) {
        LOCKED(s, s->reports++);
    }
}

BUG(three_windows, GORT_SIM_PANIC, 0) {
    struct system system = {.high = 1, .staged = 1, .on_disk = 1};
    TOGETHER(&system, reload, stage, flush, audit, report, report);
}
