/* Elements of eight bytes take a shorter way than others, and leave it whenever anything is out of
 * the ordinary. These cases cross between the two. */
#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <stdatomic.h>

#include "go.h"

enum { EACH = 3000 };

static gort_waitgroup wg;

static gort_chan *word_chan(size_t capacity) {
    gort_chan *ch = gort_chan_new(sizeof(uint64_t), capacity);
    CHECK(ch != NULL);
    return ch;
}

static void send_word(gort_chan *ch, uint64_t word) {
    CHECK_EQ(gort_chan_send(ch, &word), 0);
}

static uint64_t recv_word(gort_chan *ch) {
    uint64_t word = 0;
    CHECK_EQ(gort_chan_recv(ch, &word), 0);
    return word;
}

static void send_with_own_state(void *ch) {
    CHECK_EQ(fesetround(FE_UPWARD), 0);
    errno = EDOM;
    for (uint64_t i = 0; i < EACH; i++) {
        send_word(ch, i << 32 | i);
        CHECK_EQ(errno, EDOM);
        CHECK_EQ(fegetround(), FE_UPWARD);
    }
}

TEST(words_arrive_in_order_and_each_side_keeps_its_state) {
    for (size_t capacity = 0; capacity < 4; capacity++) {
        gort_chan *ch = word_chan(capacity);
        spawn(&wg, send_with_own_state, ch);
        errno = ERANGE;
        for (uint64_t i = 0; i < EACH; i++) {
            CHECK_EQ(recv_word(ch), i << 32 | i);
            CHECK_EQ(errno, ERANGE);
            CHECK_EQ(fegetround(), FE_TONEAREST);
        }
        gort_waitgroup_wait(&wg);
        gort_chan_release(ch);
    }
}

/* ---- Every kind of caller on one channel ---- */

enum kind { PLAINLY, UNDER_CONTEXT, LOCKED, BY_SELECT, WITH_DEADLINE, ON_THREAD, KINDS };

struct party {
    gort_chan *ch;
    enum kind kind;
    int op;
};

static _Atomic uint8_t times_received[KINDS][EACH];

static int exchange(const struct party *party, uint64_t *word) {
    bool sends = party->op == GORT_OP_SEND;
    gort_case only = {party->ch, word, party->op, 0};
    switch (party->kind) {
    case BY_SELECT:
        return gort_select(&only, 1, GORT_FOREVER) + only.result;
    case WITH_DEADLINE:
        return sends ? gort_chan_send_until(party->ch, word, gort_after(AN_HOUR))
                     : gort_chan_recv_until(party->ch, word, gort_after(AN_HOUR));
    default:
        return sends ? gort_chan_send(party->ch, word) : gort_chan_recv(party->ch, word);
    }
}

static void *take_part(void *arg) {
    const struct party *party = arg;
    for (uint64_t i = 0; i < EACH; i++) {
        uint64_t word = (uint64_t)party->kind << 32 | i;
        CHECK_EQ(exchange(party, &word), 0);
        if (party->op == GORT_OP_RECV) {
            times_received[word >> 32][(uint32_t)word]++;
        }
    }
    return NULL;
}

static void take_part_as_goroutine(void *arg) {
    const struct party *party = arg;
    if (party->kind == UNDER_CONTEXT) {
        gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
        gort_ctx_swap(ctx);
        take_part(arg);
        gort_ctx_swap(NULL);
        gort_ctx_release(ctx);
    } else if (party->kind == LOCKED) {
        gort_lock_thread();
        take_part(arg);
        gort_unlock_thread();
    } else {
        take_part(arg);
    }
}

static void check_every_kind(size_t capacity) {
    gort_chan *ch = word_chan(capacity);
    struct party parties[2][KINDS];
    pthread_t threads[2];
    for (int side = 0; side < 2; side++) {
        for (enum kind kind = 0; kind < KINDS; kind++) {
            parties[side][kind] = (struct party){ch, kind, side ? GORT_OP_SEND : GORT_OP_RECV};
            if (kind == ON_THREAD) {
                threads[side] = thread_start(take_part, &parties[side][kind]);
            } else {
                spawn(&wg, take_part_as_goroutine, &parties[side][kind]);
            }
        }
    }
    gort_waitgroup_wait(&wg);
    thread_join(threads[0]);
    thread_join(threads[1]);
    for (int i = 0; i < KINDS * EACH; i++) {
        CHECK_EQ(times_received[i / EACH][i % EACH], 1);
    }
    gort_chan_release(ch);
}

TEST(each_word_arrives_once_whoever_sends_and_receives) {
    check_every_kind(0);
}

TEST(each_word_passes_through_a_buffer_once) {
    check_every_kind(3);
}

/* ---- Waits that do not end in an exchange ---- */

static gort_ctx *ending;

static void recv_until_cancelled(void *ch) {
    gort_ctx_swap(ending);
    uint64_t word = 7;
    CHECK_EQ(gort_chan_recv(ch, &word), -ECANCELED);
    CHECK_EQ(word, 7);
    CHECK_EQ(gort_chan_send(ch, &word), -ECANCELED);
    gort_ctx_swap(NULL);
}

TEST(a_cancelled_wait_for_a_word_leaves_the_queue) {
    gort_chan *ch = word_chan(1);
    for (int round = 0; round < 200; round++) {
        ending = gort_ctx_new(NULL, GORT_FOREVER);
        spawn_many(&wg, 4, recv_until_cancelled, ch);
        for (int i = 0; i < round % 4; i++) {
            gort_yield();
        }
        gort_ctx_cancel(ending);
        gort_waitgroup_wait(&wg);
        gort_ctx_release(ending);
        send_word(ch, 1);
        CHECK_EQ(gort_chan_len(ch), 1);
        CHECK_EQ(recv_word(ch), 1);
    }
    gort_chan_release(ch);
}

static void send_until_closed(void *ch) {
    CHECK_EQ(gort_chan_send(ch, &(uint64_t){2}), -EPIPE);
}

TEST(closing_refuses_waiting_words_and_keeps_buffered_ones) {
    gort_chan *ch = word_chan(1);
    send_word(ch, 1);
    spawn_many(&wg, 4, send_until_closed, ch);
    let_others_park();
    CHECK_EQ(gort_chan_close(ch), 0);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(recv_word(ch), 1);
    CHECK_EQ(gort_chan_recv(ch, &(uint64_t){0}), -EPIPE);
    gort_chan_release(ch);
}

TEST(a_descriptor_follows_a_channel_of_words) {
    gort_chan *ch = word_chan(1);
    struct pollfd entry = {gort_chan_os_fd(ch), POLLIN, 0};
    send_word(ch, 1);
    CHECK_EQ(poll(&entry, 1, 0), 1);
    CHECK_EQ(recv_word(ch), 1);
    CHECK_EQ(poll(&entry, 1, 0), 0);
    gort_chan_release(ch);
}
