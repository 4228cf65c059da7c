/* Shrinking, and the history in a report. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bug.h"
#include "sim.h"

/* ---- A store that acknowledges a write before it is on the disk, among much harmless trouble ----
 */

enum { ROUNDS = 20 };

static void store(void *disk) {
    gort_fd fd = gort_listen("udp", ":7");
    for (int kept = *(int *)disk, value;;) {
        gort_addr from;
        if (gort_recvfrom(fd, &value, sizeof value, &from, gort_after(3 * GORT_SECOND)) < 0) {
            *(int *)disk = kept;
        } else {
            kept = value > kept ? value : kept;
            gort_sendto(fd, &kept, sizeof kept, &from, GORT_FOREVER);
        }
    }
}

/* Returns the store's value, or -1. */
static int ask(gort_fd fd, int value) {
    gort_write(fd, &value, sizeof value, NULL, GORT_FOREVER);
    return gort_read(fd, &value, sizeof value, gort_after(GORT_SECOND)) > 0 ? value : -1;
}

static void lose_a_write(void *unused) {
    (void)unused;
    int disk = 0;
    gort_sim_go("db", store, &disk);
    gort_sim_lose("test", "db", 10);
    gort_fd fd = gort_dial("udp", "db:7", GORT_FOREVER);
    int promised = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        gort_sim_partition("db", NULL);
        gort_sleep(GORT_SECOND);
        gort_sim_heal(NULL, NULL);
        promised = ask(fd, round) == round ? round : promised;
        gort_sleep(round < ROUNDS ? 5 * GORT_SECOND : 0);
        gort_sim_crash("db");
        gort_sim_go("db", store, &disk);
    }
    gort_sleep(GORT_SECOND);
    int found = ask(fd, 0);
    if (found >= 0 && found < promised) {
        gort_panic("write %d is lost", promised);
    }
    gort_close(fd);
    gort_sim_crash("db");
}

/* It always fails in this way without its partition, and with it only by a race. */
static void stay_cut_off(void *unused) {
    (void)unused;
    int disk = 0;
    gort_sim_go("db", store, &disk);
    gort_sleep(GORT_SECOND);
    gort_fd fd = gort_dial("udp", "db:7", GORT_FOREVER);
    gort_sim_partition("db", NULL);
    if (ask(fd, 1) >= 0 || gort_sim_random(8) == 0) {
        gort_panic("it has answered");
    }
    gort_close(fd);
    gort_sim_crash("db");
}

/* ---- One switch matters among hundreds, and the program aborts ---- */

static gort_mutex lock; /* a failed run leaves it locked */
static int owners;

static void claim(void *unused) {
    (void)unused;
    for (int i = 0; i < 50; i++) {
        gort_checkpoint();
    }
    bool is_free = owners == 0;
    gort_mutex_lock(&lock);
    owners += is_free;
    if (owners > 1) {
        abort();
    }
    gort_mutex_unlock(&lock);
}

static void claim_together(void *unused) {
    owners = 0;
    TOGETHER(unused, claim, claim, claim);
}

CHILD_PLAIN(search) {
    const char *name = getenv("NAME");
    const struct bug *bug = find_bug(name);
    gort_fn test = bug                          ? bug->test
                   : strcmp(name, "write") == 0 ? lose_a_write
                   : strcmp(name, "cut") == 0   ? stay_cut_off
                                                : claim_together;
    printf("once\n");
    gort_sim_run(&(gort_sim_options){.flags = bug ? bug->flags : 0}, test, NULL, NULL);
}

static void copy_setting(char *setting, size_t size, const char *report, const char *name) {
    CHECK_CONTAINS(report, name);
    const char *start = strstr(report, name);
    snprintf(setting, size, "%.*s", (int)strcspn(start, " "), start);
}

/* The history and the steps. */
static char *body_of(const char *report) {
    const char *start = strstr(report, "\n\nThe ");
    CHECK(start);
    const char *end = strstr(strstr(start, "The last steps"), "\n\n");
    while (strncmp(end, "\n\nThe last", 10) == 0) {
        end = strstr(end + 1, "\n\n");
    }
    return strndup(start, (size_t)(end - start));
}

/* Returns the report. */
static const char *shrink_and_replay(const char *name) {
    struct test_child child = RUN_CHILD(search, name, "GORT_SIM_SHRINK=60s");
    CHECK_EQ(test_occurrences(child.err, "Replay it with: "), 1);
    CHECK_LE(test_occurrences(child.out, "once"), 1);
    char seed[64], choices[2048];
    copy_setting(seed, sizeof seed, child.err, "GORT_SIM_SEED=");
    copy_setting(choices, sizeof choices, child.err, "GORT_SIM_CHOICES=");
    char *found = body_of(child.err);
    char *replayed = body_of(RUN_CHILD(search, name, seed, choices).err);
    CHECK_STR(replayed, found);
    free(found);
    free(replayed);
    return child.err;
}

TEST_PLAIN(a_long_run_shrinks_to_the_one_fault_that_matters, "native") {
    const char *report = shrink_and_replay("NAME=write");
    CHECK_CONTAINS(report, "Shrunk: crashes from 20 to 1, partitions from 20 to 0");
    CHECK_EQ(test_occurrences(report, "db crashes"), 1);
    CHECK_EQ(test_occurrences(report, "db starts again"), 1);
    CHECK_CONTAINS(report, "The last steps of test");
    CHECK_CONTAINS(strstr(report, "The last steps of db"), "a datagram arrives, from test");
}

TEST_PLAIN(a_run_that_is_not_shrunk_has_all_its_faults_in_its_history, "native") {
    const char *report = RUN_CHILD(search, "NAME=write", "GORT_SIM_SHRINK=0").err;
    CHECK_EQ(test_occurrences(report, "db crashes"), ROUNDS);
    CHECK_EQ(test_occurrences(report, "partition: db - the rest"), ROUNDS);
    CHECK_EQ(test_occurrences(report, "heal: all links"), ROUNDS);
    CHECK(!strstr(report, "GORT_SIM_CHOICES"));
}

TEST_PLAIN(a_fault_that_the_test_counts_on_is_not_left_out, "native") {
    CHECK_CONTAINS(RUN_CHILD(search, "NAME=cut").err, "partition: db - the rest");
}

TEST_PLAIN(an_abort_shrinks_to_the_one_switch_that_matters, "native") {
    const char *report = shrink_and_replay("NAME=claim");
    CHECK_CONTAINS(report, "fails: the program aborted");
    CHECK_GE(test_occurrences(report, "goes ahead of"), 1);
    CHECK_LE(test_occurrences(report, "goes ahead of"), 2);
}

TEST_PLAIN(a_deadlock_shrinks_and_a_stall_is_in_the_history, "native") {
    CHECK_CONTAINS(shrink_and_replay("NAME=lock_order"), "goes ahead of");
    CHECK_CONTAINS(RUN_CHILD(search, "NAME=lease_outlived").err, "stalls for ");
}

TEST_PLAIN(bad_choices_are_refused) {
    static const char *const bad[] = {"s",      "1x",           "1s:s", "1s:s1.2.3.4.5-1",
                                      "1s:s1-", "1s:s1-1,,s2-1"};
    setenv("GORT_SIM_CHOICES", "1s", 1);
    CHECK_EQ(gort_sim_run(NULL, sleep_for_ever, NULL, NULL), -EINVAL); /* it has no seed */
    setenv("GORT_SIM_SEED", "1", 1);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        setenv("GORT_SIM_CHOICES", bad[i], 1);
        CHECK_EQ(gort_sim_run(NULL, sleep_for_ever, NULL, NULL), -EINVAL);
    }
}
