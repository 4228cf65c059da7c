/* shards.c: with many Ps there are several epoll instances, nested in one unless traffic is heavy.
 */
#include "net.h"

#include <stdio.h>
#include <sys/eventfd.h>

enum { SHARDS = 3, PAIRS = 24, DUPLICATES = 400 };

static int count_registered(int epoll) {
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", epoll);
    FILE *info = fopen(path, "re");
    int count = 0;
    while (info && fgets(line, sizeof line, info)) {
        count += strncmp(line, "tfd:", 4) == 0;
    }
    CHECK(!info || fclose(info) == 0);
    return count;
}

/* It is opened before the others, and always holds the watcher's eventfd. */
static int find_root(void) {
    int root = 0;
    while (count_registered(root) == 0) {
        CHECK_LT(++root, 64);
    }
    return root;
}

static void echo_bytes(void *fd) {
    while (read_byte(*(gort_fd *)fd, GORT_FOREVER) == 1) {
        write_text(*(gort_fd *)fd, "x");
    }
}

/* One at a time, so that every event finds the Ps idle. */
static void ask_each(const struct pair *pairs) {
    for (int i = 0; i < PAIRS; i++) {
        write_text(pairs[i].near, "x");
        CHECK_EQ(read_byte(pairs[i].near, GORT_FOREVER), 1);
    }
}

TEST_PLAIN(every_shard_is_heard_whether_nested_or_apart, "procs=24", "native") {
    struct pair pairs[PAIRS];
    gort_waitgroup wg = {0};
    for (int i = 0; i < PAIRS; i++) {
        pairs[i] = unix_pair(SOCK_STREAM);
        spawn(&wg, echo_bytes, &pairs[i].far);
    }
    int root = find_root(), bell = eventfd(0, 0);
    gort_fd duplicates[DUPLICATES]; /* each ring of the bell is an event for every one */
    for (int i = 0; i < DUPLICATES; i++) {
        duplicates[i] = opened(gort_fd_adopt(dup(bell)));
    }
    for (int round = 0; round < 2; round++) {
        while (count_registered(root) > 1) {
            CHECK_EQ(eventfd_write(bell, 1), 0);
        }
        ask_each(pairs);
        WAIT_UNTIL(count_registered(root) == 1 + SHARDS);
        ask_each(pairs);
    }
    for (int i = 0; i < DUPLICATES; i++) {
        CHECK_EQ(gort_close(duplicates[i]), 0);
    }
    for (int i = 0; i < PAIRS; i++) {
        close_pair(pairs[i]);
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    for (int number = 0; number < 64; number++) {
        CHECK_EQ(count_registered(number), 0);
    }
}
