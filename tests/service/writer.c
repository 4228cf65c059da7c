/* What a gort_writer takes, and what its calls return. */
#include "sink.h"

#include <fcntl.h>
#include <stdio.h>

static struct sink sink;
static gort_writer *shared;

/* ---- Many writers ---- */

enum { AUTHORS = 12, RECORDS = 200 };

struct head {
    uint32_t author, number, size;
};

static size_t longest_body;

static void write_records(void *unused) {
    (void)unused;
    static _Atomic uint32_t next_author;
    uint32_t author = next_author++ % AUTHORS;
    struct test_random random = test_random_stream(author);
    char *body = malloc(longest_body);
    CHECK(body != NULL);
    for (uint32_t number = 0; number < RECORDS; number++) {
        size_t most = number % 64 == 1 || longest_body < 300 ? longest_body : 300;
        struct head head = {author, number, (uint32_t)test_random_below(&random, (int)most + 1)};
        memset(body, (int)(author + number), head.size);
        struct iovec parts[] = {{&head, sizeof head}, {body, head.size}};
        for (int result = -EAGAIN; result != 0; gort_yield()) {
            gort_time deadlines[] = {GORT_NO_WAIT, gort_after(1000), GORT_FOREVER};
            result = gort_writer_writev(shared, parts, 2, deadlines[test_random_below(&random, 3)]);
            CHECK(result == 0 || result == -EAGAIN || result == -ETIMEDOUT);
        }
        if (test_random_below(&random, 50) == 0) {
            CHECK_EQ(gort_writer_flush(shared, GORT_FOREVER), 0);
        }
    }
    free(body);
}

static void *write_records_on_a_thread(void *unused) {
    write_records(unused);
    return NULL;
}

static void read_records(gort_fd fd) {
    gort_reader *r = gort_reader_new(fd, 1 << 20);
    uint32_t expected[AUTHORS] = {0};
    for (int i = 0; i < AUTHORS * RECORDS; i++) {
        const char *piece;
        struct head head;
        CHECK_EQ(gort_reader_take(r, sizeof head, &piece, GORT_FOREVER), sizeof head);
        memcpy(&head, piece, sizeof head);
        CHECK_LT(head.author, AUTHORS);
        CHECK_EQ(head.number, expected[head.author]++);
        CHECK_EQ(gort_reader_take(r, head.size, &piece, GORT_FOREVER), head.size);
        CHECK(head.size == 0 || (piece[0] == (char)(head.author + head.number) &&
                                 memcmp(piece, piece + 1, head.size - 1) == 0));
    }
    gort_reader_free(r);
}

TEST(writes_of_goroutines_and_threads_arrive_whole_and_in_order) {
    const size_t limits[] = {40, 5000, 65536, 200000};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct pair pipe = pipe_pair();
        shared = gort_writer_new(pipe.far, limits[i]);
        longest_body = limits[i] - sizeof(struct head);
        gort_waitgroup authors = {0};
        spawn_many(&authors, AUTHORS - 1, write_records, NULL);
        pthread_t thread = thread_start(write_records_on_a_thread, NULL);
        read_records(pipe.near);
        gort_waitgroup_wait(&authors);
        thread_join(thread);
        CHECK_EQ(gort_writer_close(shared, GORT_FOREVER), 0);
        CHECK_EQ(read_byte(pipe.near, GORT_NO_WAIT), -EAGAIN);
        close_pair(pipe);
    }
}

TEST(printf_makes_one_write_of_any_length) {
    gort_writer *w = writer_to(&sink, 1000);
    CHECK_EQ(gort_writer_printf(w, GORT_FOREVER, "%d,", 12), 0);
    CHECK_EQ(gort_writer_printf(w, GORT_FOREVER, "%1001s", "over"), -EMSGSIZE);
    CHECK_EQ(gort_writer_printf(w, GORT_FOREVER, "%1000s", "end"), 0);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
    CHECK_EQ(sink.size, 1003);
    CHECK(memcmp(sink.bytes, "12, ", 4) == 0);
    CHECK_STR(sink.bytes + 1000, "end");
}

/* ---- The limit ---- */

TEST(a_refused_write_takes_nothing_and_spoils_nothing) {
    sink.gate = int_chan(0);
    gort_writer *w = writer_to(&sink, 10);
    put(w, "1234567");
    CHECK_EQ(gort_writer_write(w, "eleven char", 11, GORT_FOREVER), -EMSGSIZE);
    struct iovec huge[] = {{"", SIZE_MAX}, {"", 2}};
    CHECK_EQ(gort_writer_writev(w, huge, 2, GORT_FOREVER), -EMSGSIZE);
    CHECK_EQ(gort_writer_writev(w, huge, -1, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_writer_write(w, "four", 4, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_writer_write(w, "four", 4, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_writer_flush(w, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_writer_flush(w, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(gort_writer_write(w, "four", 4, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_writer_write(w, "x", 1, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_writer_flush(w, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_writer_write(w, "890", 3, GORT_NO_WAIT), 0);
    CHECK_EQ(gort_writer_write(w, NULL, 0, GORT_NO_WAIT), 0);
    gort_chan_close(sink.gate);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
    CHECK_STR(sink.bytes, "1234567890");
    leave_context();
}

static void write_ten(void *result) {
    *(int *)result = gort_writer_write(shared, "LLLLLLLLLL", 10, GORT_FOREVER);
}

static void await_parked(uint64_t count) {
    WAIT_UNTIL(parked_now() >= count);
}

static void write_one(void *unused) {
    (void)unused;
    put(shared, "s");
}

TEST(small_writes_wait_behind_a_large_one) {
    sink.gate = int_chan(0);
    shared = writer_to(&sink, 10);
    put(shared, "a");
    int result = 1;
    gort_waitgroup wg = {0};
    spawn(&wg, write_ten, &result);
    await_parked(2); /* and the sender */
    CHECK_EQ(gort_writer_write(shared, "x", 1, GORT_NO_WAIT), -EAGAIN);
    spawn(&wg, write_one, NULL);
    await_parked(3);
    gort_chan_close(sink.gate);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_writer_close(shared, GORT_FOREVER), 0);
    CHECK_STR(sink.bytes, "aLLLLLLLLLLs");
}

TEST(a_write_that_gives_up_lets_in_those_behind_it) {
    sink.gate = int_chan(0);
    shared = writer_to(&sink, 10);
    put(shared, "a");
    static int result;
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    CHECK_EQ(gort_go_with(&(gort_attr){.ctx = ctx}, write_ten, &result), 0);
    await_parked(2);
    gort_waitgroup wg = {0};
    spawn(&wg, write_one, NULL);
    await_parked(3);
    gort_ctx_cancel(ctx);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(ctx);
}

TEST(a_peer_that_never_reads_holds_up_no_other) {
    struct pair deaf = tcp_pair(), lively = tcp_pair();
    gort_writer *stuck = gort_writer_new(deaf.near, 0), *other = gort_writer_new(lively.near, 0);
    static const char zeros[1000];
    int result;
    while ((result = gort_writer_write(stuck, zeros, 1000, gort_after(25 * BRIEFLY))) == 0) {
    }
    CHECK_EQ(result, -ETIMEDOUT);
    put(other, "hello");
    expect_text(lively.far, "hello");
    CHECK_EQ(gort_writer_close(other, GORT_NO_WAIT), 0);
    CHECK_EQ(gort_close(deaf.near), 0);
    CHECK_EQ(gort_writer_close(stuck, GORT_FOREVER), -EBADF);
}

TEST(an_empty_writer_has_no_buffer_and_no_goroutine, "native") {
    enum { COUNT = 2000 };
    static gort_writer *writers[COUNT];
    static const char zeros[30000];
    memset(sink.bytes, 1, sizeof zeros);
    int64_t before = memory_in_use();
    for (int i = 0; i < COUNT; i++) {
        writers[i] = writer_to(&sink, 0);
        CHECK_EQ(gort_writer_write(writers[i], zeros, sizeof zeros, GORT_FOREVER), 0);
        CHECK_EQ(gort_writer_flush(writers[i], GORT_FOREVER), 0);
        sink.size = 0;
    }
    WAIT_UNTIL(stats_now().goroutines == 1);
    CHECK_LT((memory_in_use() - before) / COUNT, 1500);
}

/* ---- Errors and closing ---- */

TEST(a_full_disk_is_reported_by_every_later_call) {
    gort_fd full = opened(gort_fd_adopt(open("/dev/full", O_WRONLY | O_CLOEXEC)));
    gort_writer *w = gort_writer_new(full, 0);
    put(w, "lost");
    WAIT_UNTIL(gort_writer_write(w, "", 0, GORT_FOREVER) != 0);
    CHECK_EQ(gort_writer_write(w, "more", 4, GORT_NO_WAIT), -ENOSPC);
    CHECK_EQ(gort_writer_flush(w, GORT_FOREVER), -ENOSPC);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), -ENOSPC);
    w = gort_writer_new(full, 0);
    put(w, "lost");
    CHECK_EQ(gort_writer_close(w, GORT_NO_WAIT), -ENOSPC);
}

static void flush_into(void *result) {
    *(int *)result = gort_writer_flush(shared, GORT_FOREVER);
}

TEST(an_error_wakes_every_waiter) {
    sink.gate = int_chan(0);
    sink.error = -EIO;
    shared = writer_to(&sink, 10);
    put(shared, "a");
    int results[3];
    gort_waitgroup wg = {0};
    spawn(&wg, write_ten, &results[0]);
    spawn(&wg, write_ten, &results[1]);
    spawn(&wg, flush_into, &results[2]);
    await_parked(4);
    gort_chan_close(sink.gate);
    gort_waitgroup_wait(&wg);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        CHECK_EQ(results[i], -EIO);
    }
    CHECK_EQ(gort_writer_close(shared, GORT_FOREVER), -EIO);
}

TEST(closing_gives_up_only_on_what_would_wait) {
    struct pair pipe = pipe_pair();
    gort_writer *w = gort_writer_new(pipe.far, 0);
    put(w, "fits");
    CHECK_EQ(gort_writer_close(w, GORT_NO_WAIT), 0);
    expect_text(pipe.near, "fits");

    fill(pipe.far);
    w = gort_writer_new(pipe.far, 0);
    put(w, "late");
    CHECK_EQ(gort_writer_close(w, gort_after(BRIEFLY)), -ETIMEDOUT);
    w = gort_writer_new(pipe.far, 0);
    put(w, "late");
    CHECK_EQ(gort_writer_close(w, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_writer_close(NULL, GORT_NO_WAIT), 0);
    CHECK(!gort_writer_new_with(NULL, NULL, 0));
}

TEST(a_deferred_free_sends_the_rest_and_outwaits_no_context) {
    {
        gort_writer *w = writer_to(&sink, 0);
        GORT_DEFER_FREE(w);
        put(w, "last");
    }
    CHECK_STR(sink.bytes, "last");
    sink.gate = int_chan(0);
    gort_writer *w = writer_to(&sink, 0);
    put(w, "never");
    be_cancelled_soon();
    gort_writer_free(w);
    leave_context();
}

TEST_PLAIN(a_plain_thread_needs_no_flush_and_the_runtime_can_stop) {
    for (int round = 1; round <= 2; round++) {
        gort_writer *w = writer_to(&sink, 0);
        put(w, "abc");
        WAIT_UNTIL(sink.calls == round);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EBUSY);
        CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    }
}
