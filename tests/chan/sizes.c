/* No send or receive goes past the object that a typed pointer points at, and whatever is large
 * enough is still accepted. The file is compiled as C and as C++. */
#include "go.h"

#include <stdlib.h>
#include <string.h>

enum { WIDE = 16 };

struct twelve {
    int32_t a, b, c;
};

static gort_chan *wide; /* holds an element, and has room for another */

static void refill(void) {
    static const char element[WIDE] = "fifteen letters";
    gort_chan_release(wide);
    wide = gort_chan_new(WIDE, 2);
    CHECK_EQ((gort_chan_send)(wide, element), 0);
}

static int perform(gort_case *one) {
    return gort_select(one, 1, GORT_NO_WAIT);
}

/* Defines `name`, which makes the call numbered `*arg` with `elem`, after the declarations. */
enum { CALLS = 6 };
#define EVERY_CALL(name, elem, ...)                                      \
    static void name(void *arg) {                                        \
        __VA_ARGS__;                                                     \
        int call = *(int *)arg;                                          \
        if (call == 0) {                                                 \
            CHECK_EQ(gort_chan_recv(wide, elem), 0);                     \
        } else if (call == 1) {                                          \
            CHECK_EQ(gort_chan_recv_until(wide, elem, GORT_NO_WAIT), 0); \
        } else if (call == 2) {                                          \
            gort_case one = GORT_CASE_RECV(wide, elem);                  \
            CHECK_EQ(perform(&one), 0);                                  \
        } else if (call == 3) {                                          \
            CHECK_EQ(gort_chan_send(wide, elem), 0);                     \
        } else if (call == 4) {                                          \
            CHECK_EQ(gort_chan_send_until(wide, elem, GORT_NO_WAIT), 0); \
        } else {                                                         \
            gort_case one = GORT_CASE_SEND(wide, elem);                  \
            CHECK_EQ(perform(&one), 0);                                  \
        }                                                                \
    }

static int64_t plenty[8];
static void *volatile unseen = plenty; /* the compiler cannot know what it points at */

EVERY_CALL(an_int, &x, int x = 0)
EVERY_CALL(a_char, &x, char x = 0)
EVERY_CALL(a_short_array, x, char x[WIDE - 1] = "")
EVERY_CALL(the_end_of_an_array, &x[5], static int64_t x[6])
EVERY_CALL(a_member, &x[0].a, static struct twelve x[4])
EVERY_CALL(an_unseen_struct, x, struct twelve *x = (struct twelve *)unseen)

TEST(an_object_that_is_too_small_panics_and_nothing_is_transferred, "procs=1") {
    gort_fn bodies[] = {an_int,   a_char,          a_short_array, the_end_of_an_array,
                        a_member, an_unseen_struct};
    refill();
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        for (int call = 0; call < CALLS; call++) {
            char message[100] = "";
            if (!gort_recover(bodies[i], &call, message, sizeof message)) {
                FAIL("call %d of body %zu went through", call, i);
            }
            CHECK_CONTAINS(message, "the channel's elements have 16");
            CHECK_EQ(gort_chan_len(wide), 1);
        }
    }
}

EVERY_CALL(an_array, x, int32_t x[4] = {0})
EVERY_CALL(an_arrays_address, &x, int32_t x[4] = {0})
EVERY_CALL(a_larger_buffer, x, char x[WIDE + 3] = "")
EVERY_CALL(part_of_an_array, &x[4], static int64_t x[6])
EVERY_CALL(several_members, (void *)&x[0].a, static struct twelve x[4])
EVERY_CALL(a_void_pointer, x, void *x = unseen)
EVERY_CALL(unseen_bytes, x, unsigned char *x = (unsigned char *)unseen)
EVERY_CALL(unseen_numbers, x, int64_t *x = (int64_t *)unseen)

TEST(buffers_and_void_pointers_are_accepted, "procs=1") {
    gort_fn bodies[] = {an_array,        an_arrays_address, a_larger_buffer, part_of_an_array,
                        several_members, a_void_pointer,    unseen_bytes,    unseen_numbers};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        for (int call = 0; call < CALLS; call++) {
            refill();
            bodies[i](&call);
            CHECK_EQ(gort_chan_len(wide), call < CALLS / 2 ? 0 : 2);
        }
    }
}

TEST(null_and_the_functions_addresses_are_accepted, "procs=1") {
    static gort_case constant = GORT_CASE_RECV(NULL, NULL);
    int (*receive)(gort_chan *, void *) = gort_chan_recv;
    refill();
    CHECK_EQ(gort_chan_recv(wide, NULL), 0);
    CHECK_EQ(gort_chan_recv_until(wide, 0, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_chan_recv_until(NULL, plenty, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(perform(&constant), -EAGAIN);
    refill();
    CHECK_EQ(receive(wide, plenty), 0);
    CHECK_STR((char *)plenty, "fifteen letters");
}

TEST(each_argument_is_evaluated_once, "procs=1") {
    gort_chan *ch = int_chan(4);
    GORT_DEFER_RELEASE(ch);
    gort_chan *chans[8] = {ch, ch, ch, ch, ch, ch, ch, ch};
    int values[8] = {10, 11, 12, 13};
    int i = 0;
    int j = 0;
    CHECK_EQ(gort_chan_send(chans[i++], &values[j++]), 0);
    CHECK_EQ(gort_chan_send_until(chans[i++], &values[j++], GORT_NO_WAIT), 0);
    CHECK_EQ(GORT_SEND_UNTIL(chans[i++], &values[j++], GORT_NO_WAIT), 0);
    gort_case send = GORT_CASE_SEND(chans[i++], &values[j++]);
    CHECK_EQ(perform(&send), 0);
    CHECK_EQ(gort_chan_recv(chans[i++], &values[j++]), 0);
    CHECK_EQ(gort_chan_recv_until(chans[i++], &values[j++], GORT_NO_WAIT), 0);
    CHECK_EQ(GORT_RECV_UNTIL(chans[i++], &values[j++], GORT_NO_WAIT), 0);
    gort_case receive = GORT_CASE_RECV(chans[i++], &values[j++]);
    CHECK_EQ(perform(&receive), 0);
    CHECK(i == 8 && j == 8 && memcmp(values, values + 4, sizeof values / 2) == 0);
}

static void transfer_too_much(void *sends) {
    struct twelve two[2] = {{0, 0, 0}, {0, 0, 0}};
    if (sends) {
        GORT_SEND_UNTIL(wide, &two, GORT_NO_WAIT);
    } else {
        GORT_RECV_UNTIL(wide, &two, GORT_NO_WAIT);
    }
}

TEST(the_macros_with_a_deadline_want_the_exact_size, "procs=1") {
    refill();
    CHECK(gort_recover(transfer_too_much, NULL, NULL, 0));
    CHECK(gort_recover(transfer_too_much, plenty, NULL, 0));
    char text[WIDE];
    CHECK_EQ(GORT_RECV_UNTIL(wide, &text, GORT_NO_WAIT), 0);
    CHECK_EQ(GORT_RECV_UNTIL(wide, &text, gort_after(BRIEFLY)), -ETIMEDOUT);
}

#ifdef __cplusplus
template <int, int> static int64_t *address() {
    return plenty;
}
#else
static void send_a_small_literal(void *arg) {
    (void)arg;
    gort_chan_send_until(wide, &(struct twelve){1, 2, 3}, GORT_NO_WAIT);
}
#endif

TEST(an_argument_may_contain_commas, "procs=1") {
    refill();
#ifdef __cplusplus
    CHECK_EQ((::gort_chan_recv(wide, address<1, 2>())), 0);
    CHECK_EQ((gort_chan_send_until(wide, address<1, 2>(), GORT_NO_WAIT)), 0);
#else
    CHECK(gort_recover(send_a_small_literal, NULL, NULL, 0));
    CHECK_EQ(gort_chan_send(wide, (int64_t[]){1, 2}), 0);
    CHECK_EQ(GORT_SEND_UNTIL(wide, &(int64_t[]){1, 2}, GORT_NO_WAIT), -EAGAIN);
#endif
}
