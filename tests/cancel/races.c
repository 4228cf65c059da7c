/* Cancellation against completion, many thousands of times. A stream of numbered bytes shows that
 * none is lost or repeated, and a sleep after each call that no signal outlives its scope. */
#include "cancel.h"

#include <stdatomic.h>
#include <unistd.h>

enum { STREAMS = 4, ROUNDS = 2500, PERIOD = 251, MOST = 3 * 4096, LONGEST_US = 150 };

/* One end is used in cancellable calls, and the other by a plain thread that dawdles. */
struct stream {
    int ends[2];
    bool we_write;
    struct test_random our_random, their_random;
    int64_t ours, theirs; /* bytes moved */
    int completed, failed;
};

static void dawdle(struct test_random *random) {
    struct timespec pause = {0, 1000L * (1 + test_random_below(random, LONGEST_US))};
    CHECK_EQ(nanosleep(&pause, NULL), 0);
}

static ssize_t move(const struct stream *stream, bool writes, int64_t *position,
                    struct test_random *random) {
    unsigned char bytes[MOST];
    size_t size = 1 + (size_t)test_random_below(random, writes == stream->we_write ? MOST : 4096);
    for (size_t i = 0; writes && i < size; i++) {
        bytes[i] = (unsigned char)((*position + (int64_t)i) % PERIOD);
    }
    ssize_t moved =
        writes ? write(stream->ends[1], bytes, size) : read(stream->ends[0], bytes, size);
    for (ssize_t i = 0; !writes && i < moved; i++) {
        CHECK_EQ(bytes[i], (*position + i) % PERIOD);
    }
    *position += moved > 0 ? moved : 0;
    return moved;
}

static void *be_the_peer(void *arg) {
    struct stream *stream = arg;
    for (int turn = 0; stream->we_write || turn < ROUNDS; turn++) {
        dawdle(&stream->their_random);
        ssize_t moved = move(stream, !stream->we_write, &stream->theirs, &stream->their_random);
        CHECK_GE(moved, 0);
        if (moved == 0) {
            return NULL;
        }
    }
    close(stream->ends[1]);
    return NULL;
}

static void move_once(void *arg) {
    struct stream *stream = arg;
    if (move(stream, stream->we_write, &stream->ours, &stream->our_random) >= 0) {
        stream->completed++;
    } else {
        CHECK_EQ(errno, ECANCELED);
        stream->failed++;
    }
}

static void cancel_first_and_move(void *stream) {
    gort_ctx_cancel(gort_ctx_current());
    move_once(stream);
}

static void race_once(struct stream *stream) {
    int delay = test_random_below(&stream->our_random, LONGEST_US);
    GORT_WITH_DEADLINE(gort_after(delay * GORT_MICROSECOND));
    int failed = stream->failed;
    int result = gort_call_cancellable(delay % 2 ? move_once : cancel_first_and_move, stream);
    CHECK(result == -ECANCELED || (result == 0 && stream->failed == failed));
    CHECK_EQ(nanosleep(&(struct timespec){0, 1000}, NULL), 0);
}

static void race(void *arg) {
    struct stream *stream = arg;
    pthread_t peer = thread_start(be_the_peer, stream);
    for (int round = 0; round < ROUNDS; round++) {
        race_once(stream);
    }
    if (stream->we_write) {
        close(stream->ends[1]);
    } else {
        while (move(stream, false, &stream->ours, &stream->our_random) > 0) {
        }
    }
    thread_join(peer);
    CHECK_EQ(stream->ours, stream->theirs);
}

TEST(no_byte_is_lost_and_no_call_outside_fails) {
    static struct stream streams[STREAMS];
    gort_waitgroup wg = {0};
    for (unsigned i = 0; i < STREAMS; i++) {
        struct stream *stream = &streams[i];
        *stream = (struct stream){.we_write = i % 2,
                                  .our_random = test_random_stream(i),
                                  .their_random = test_random_stream(STREAMS + i)};
        CHECK_EQ(i / 2 ? pipe(stream->ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, stream->ends), 0);
        spawn(&wg, race, stream);
    }
    gort_waitgroup_wait(&wg);
    int completed = 0;
    int failed = 0;
    for (int i = 0; i < STREAMS; i++) {
        completed += streams[i].completed;
        failed += streams[i].failed;
    }
    CHECK(completed > 0 && failed > 0);
}

/* The sleep inside ends by itself at about the time that the signal is sent. */
static void cancel_and_doze(void *random) {
    gort_ctx_cancel(gort_ctx_current());
    struct timespec pause = {0, 1000L * test_random_below(random, 40)};
    CHECK(nanosleep(&pause, NULL) == 0 || errno == ECANCELED);
}

static void doze_inside_and_out(void *streams) {
    struct test_random random =
        test_random_stream(atomic_fetch_add((_Atomic unsigned *)streams, 1));
    for (int round = 0; round < ROUNDS; round++) {
        GORT_WITH_DEADLINE(GORT_FOREVER);
        CHECK_EQ(gort_call_cancellable(cancel_and_doze, &random), -ECANCELED);
        CHECK_EQ(nanosleep(&(struct timespec){0, 30000}, NULL), 0);
        gort_yield();
    }
}

TEST(a_signal_never_outlives_its_scope) {
    _Atomic unsigned streams = 0;
    run_many(STREAMS, doze_inside_and_out, (void *)&streams);
}
