/* hedged [DEADLINE DELAY LATENCY...]: a request that goes to more replicas the longer it takes.
 *
 * The first replica is asked at once, and another after each DELAY without an answer. The first
 * answer wins and cancels the rest, and at the DEADLINE they are all cancelled. Each LATENCY is how
 * long one pretend replica takes. All are in milliseconds. */
#include <gort.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REPLICAS = 16, MAX_MILLISECONDS = 24 * 60 * 60 * 1000 };

struct replica {
    int number; /* from 1 */
    gort_duration latency;
};

/* A real query would use gort_dial, gort_write and gort_read. Like gort_sleep they end when the
 * goroutine's context does, so nothing has to be passed down to them. */
static int query(const struct replica *replica) {
    return gort_sleep(replica->latency);
}

/* The first nonzero result cancels a group and becomes its result. Here that is a success. */
static int attempt(void *arg) {
    const struct replica *replica = arg;
    if (query(replica) == 0)
        return replica->number;
    printf("replica %d was cancelled\n", replica->number);
    return 0;
}

/* Returns the number of the replica that answered, or a negative errno. */
static int hedge(struct replica *replicas, int count, gort_duration delay, gort_time deadline) {
    GORT_WITH_DEADLINE(deadline);
    gort_group *attempts = gort_group_new(gort_ctx_current(), 0);
    if (!attempts)
        return -ENOMEM;

    gort_chan *over = gort_ctx_done(gort_group_ctx(attempts));
    int error = 0;
    for (int i = 0; i < count && !error; i++) {
        printf("asking replica %d\n", replicas[i].number);
        error = gort_group_go(attempts, attempt, &replicas[i]);
        if (gort_chan_recv_until(over, NULL, gort_after(delay)) != -ETIMEDOUT)
            break;
    }

    /* After the join no attempt is running, so none can outlive `replicas`. */
    int winner = gort_group_join(attempts);
    return winner > 0 ? winner : error ? error : gort_ctx_error(gort_ctx_current());
}

static gort_duration milliseconds(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (end == text || *end || count < 0 || count > MAX_MILLISECONDS)
        errx(2, "\"%s\" is not a number of milliseconds from 0 to %d", text, MAX_MILLISECONDS);
    return count * GORT_MILLISECOND;
}

int main(int argc, char **argv) {
    static char *demonstration[] = {"hedged", "1000", "50", "800", "20", "20"};
    if (argc == 1) {
        argv = demonstration;
        argc = sizeof demonstration / sizeof *demonstration;
    }
    int count = argc - 3;
    if (count < 1 || count > MAX_REPLICAS)
        errx(2, "usage: hedged [DEADLINE DELAY LATENCY...], with up to %d latencies", MAX_REPLICAS);
    struct replica replicas[MAX_REPLICAS];
    for (int i = 0; i < count; i++)
        replicas[i] = (struct replica){i + 1, milliseconds(argv[3 + i])};

    int winner = hedge(replicas, count, milliseconds(argv[2]), gort_after(milliseconds(argv[1])));
    if (winner < 0)
        errx(1, "no answer: %s", winner == -ETIMEDOUT ? "the deadline passed" : strerror(-winner));
    printf("replica %d answered\n", winner);
    return 0;
}
