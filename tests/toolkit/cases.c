/* Select cases that check the size of their element. */
#include "go.h"

struct wide {
    int words[16];
};

TEST(checked_cases_send_and_receive, "procs=1") {
    gort_chan *ch = gort_chan_new(sizeof(struct wide), 1), *chans[] = {ch}, **next = chans;
    struct wide in[1] = {0}, *place = in;
    gort_case cases[] = {GORT_ON_RECV(*next++, place++), GORT_ON_RECV(NULL, &(char){0}),
                         GORT_ON_SEND(ch, &(const struct wide){{1, 2, [15] = 3}})};
    CHECK(next == chans + 1 && place == in + 1);
    CHECK_EQ(gort_select(cases, 3, GORT_NO_WAIT), 2);
    CHECK_EQ(gort_select(cases, 3, GORT_NO_WAIT), 0);
    CHECK_EQ(in->words[15], 3);
    gort_chan_release(ch);
}

static void receive_an_int(void *ch) {
    int n;
    gort_select((gort_case[]){GORT_ON_RECV(ch, &n)}, 1, GORT_NO_WAIT);
}

static void send_an_int(void *ch) {
    gort_select((gort_case[]){GORT_ON_SEND(ch, &(int){0})}, 1, GORT_NO_WAIT);
}

TEST(a_case_of_the_wrong_size_panics_before_anything_moves, "procs=1") {
    gort_chan *ch = gort_chan_new(sizeof(struct wide), 2);
    CHECK_EQ(GORT_SEND(ch, &(struct wide){0}), 0);
    char message[100];
    CHECK(gort_recover(receive_an_int, ch, message, sizeof message));
    CHECK_STR(message, "a channel operation: an element of 4 bytes, but the channel's have 64");
    CHECK(gort_recover(send_an_int, ch, NULL, 0));
    CHECK_EQ(gort_chan_len(ch), 1);
    gort_chan_release(ch);
}
