/* A reader takes the read lock again, and a writer that has come between holds it back. */
#include "bug.h"

struct table {
    gort_rwmutex lock;
    int rows;
};

static int count_rows(struct table *table) {
    gort_rwmutex_rlock(&table->lock);
    int rows = table->rows;
    gort_rwmutex_runlock(&table->lock);
    return rows;
}

static void describe(void *arg) {
    struct table *table = arg;
    gort_rwmutex_rlock(&table->lock);
    EXPECT((fixed ? table->rows : count_rows(table)) >= 0);
    gort_rwmutex_runlock(&table->lock);
}

static void insert(void *arg) {
    struct table *table = arg;
    gort_rwmutex_lock(&table->lock);
    table->rows++;
    gort_rwmutex_unlock(&table->lock);
}

BUG(read_lock_twice, GORT_SIM_DEADLOCK, 0) {
    struct table table = {0};
    TOGETHER(&table, describe, insert);
}
