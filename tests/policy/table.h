/* table.h: cases that are tables of facts and the decisions that they should lead to. */
#ifndef TEST_TABLE_H
#define TEST_TABLE_H

#include "test.h"

#include "sched/policy/lane.h"

#define US MICROSECOND
#define MS MILLISECOND
#define SLICE (10 * MS)

#define FOR_EACH_ROW(row, rows) \
    for (__typeof__ (&(rows)[0])(row) = (rows); (row) < (rows) + COUNT_OF(rows); (row)++)

#define CHECK_ROW(row, rows, got, wanted) \
    check_row((row) - (rows), (int64_t)(got), (int64_t)(wanted), #got)

static inline void check_row(long row, int64_t got, int64_t wanted, const char *what) {
    if (got != wanted) {
        FAIL("row %ld: %s is %lld, not %lld", row, what, (long long)got, (long long)wanted);
    }
}

/* The record of one turn of this length. */
static inline turn_record turn_of(int64_t length) {
    return gort__turns_add(0, length);
}

#endif
