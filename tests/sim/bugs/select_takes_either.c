/* A writer drains its queue before each select, to put records before the order to stop. But both
 * can come just after the drain, and select then takes either. */
#include "bug.h"

struct journal {
    gort_chan *records, *stop;
    int written;
};

static void drain(struct journal *journal) {
    while (gort_chan_recv_until(journal->records, NULL, GORT_NO_WAIT) == 0) {
        journal->written++;
    }
}

static void write_records(void *arg) {
    struct journal *journal = arg;
    gort_case cases[] = {GORT_CASE_RECV(journal->stop, NULL),
                         GORT_CASE_RECV(journal->records, NULL)};
    for (drain(journal); gort_select(cases, 2, GORT_FOREVER) != 0; drain(journal)) {
        journal->written++;
    }
    if (fixed) {
        drain(journal);
    }
}

static void log_and_stop(void *arg) {
    struct journal *journal = arg;
    gort_chan_send(journal->records, NULL);
    gort_chan_close(journal->stop);
}

BUG(select_takes_either, GORT_SIM_PANIC, 0) {
    struct journal journal = {gort_chan_new(0, 1), gort_chan_new(0, 0), 0};
    GORT_DEFER_RELEASE(journal.records);
    GORT_DEFER_RELEASE(journal.stop);
    TOGETHER(&journal, write_records, log_and_stop);
    EXPECT(journal.written == 1);
}
