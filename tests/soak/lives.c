/* lives.c: how goroutines begin and end, and what becomes of their stacks. */
#include "../stack/stacks.h"
#include "bodies.h"
#include "soak.h"

/* ---- Spawning ---- */

struct subtree {
    int depth, leaves;
};

static void count_leaves(void *arg) {
    struct subtree *tree = arg;
    if (tree->depth == 0) {
        tree->leaves = 1;
        return;
    }
    struct subtree left = {tree->depth - 1, 0};
    struct subtree right = left;
    gort_waitgroup wg = {{0}};
    spawn(&wg, count_leaves, &left);
    spawn(&wg, count_leaves, &right);
    gort_waitgroup_wait(&wg);
    tree->leaves = left.leaves + right.leaves;
}

void fork_and_join(struct test_random *random) {
    struct subtree tree = {between(random, 1, 10), 0};
    count_leaves(&tree);
    CHECK_EQ(tree.leaves, 1 << tree.depth);
}

struct burst {
    gort_waitgroup gate, wg;
    _Atomic uint64_t sum;
};

struct ticket {
    struct burst *burst;
    uint64_t value;
};

static gort_key ticket_key;

static void hand_in(void *arg) {
    struct ticket *ticket = arg;
    ticket->burst->sum += scramble(ticket->value);
    gort_waitgroup_done(&ticket->burst->wg);
}

static void make_key(void *arg) {
    (void)arg;
    CHECK_EQ(gort_key_new(&ticket_key, hand_in), 0);
}

/* Hands in its ticket in one of three ways. */
static void hold_ticket(void *arg) {
    struct ticket *ticket = arg;
    CHECK(gort_key_get(ticket_key) == NULL);
    if (ticket->value % 2) {
        gort_waitgroup_wait(&ticket->burst->gate);
    }
    if (ticket->value % 7 == 0) {
        CHECK_EQ(gort_key_set(ticket_key, ticket), 0);
    } else if (ticket->value % 7 == 1) {
        GORT_DEFER(hand_in, ticket);
        gort_exit();
    } else {
        hand_in(ticket);
    }
}

void spawn_a_burst(struct test_random *random) {
    static gort_once once;
    gort_once_do(&once, make_key, NULL);
    struct burst burst = {0};
    uint64_t expected = 0;
    int count = 1 << between(random, 0, 11);
    gort_waitgroup_add(&burst.gate, 1);
    gort_waitgroup_add(&burst.wg, count);
    for (int i = 0; i < count; i++) {
        struct ticket ticket = {&burst, test_random_next(random)};
        gort_attr attr = {.arg_size = sizeof ticket, .name = one_in(random, 8) ? "ticket" : NULL};
        attr.stack_limit = one_in(random, 16) ? 32 * KIB << between(random, 0, 5) : 0;
        expected += scramble(ticket.value);
        CHECK_EQ(gort_go_with(&attr, hold_ticket, &ticket), 0);
    }
    gort_waitgroup_done(&burst.gate);
    gort_waitgroup_wait(&burst.wg);
    CHECK_EQ(burst.sum, expected);
}

/* A key's number is used again, and must not bring back the value that it had. */
void renew_a_key(struct test_random *random) {
    gort_key key;
    CHECK_EQ(gort_key_new(&key, NULL), 0);
    CHECK(gort_key_get(key) == NULL);
    CHECK_EQ(gort_key_set(key, random), 0);
    gort_yield();
    CHECK(gort_key_get(key) == random);
    CHECK_EQ(gort_key_free(key), 0);
}

/* ---- Contexts and groups ---- */

static void wait_for_cancellation(struct test_random *random) {
    gort_chan *silent = int_chan(0);
    GORT_DEFER_RELEASE(silent);
    gort_case only = GORT_CASE_RECV(silent, NULL);
    int result = one_in(random, 3)   ? gort_sleep(AN_HOUR)
                 : one_in(random, 2) ? gort_chan_send(silent, &(int){0})
                                     : gort_select(&only, 1, GORT_FOREVER);
    CHECK_EQ(result, -ECANCELED);
}

static void live_under(void *parent, struct test_random *random) {
    gort_ctx *ctx =
        gort_ctx_new(parent, one_in(random, 2) ? gort_after(a_moment(random)) : GORT_FOREVER);
    CHECK(ctx != NULL);
    GORT_DEFER_RELEASE(ctx);
    atomic_int runs = 0;
    gort_hook *hook = gort_ctx_on_cancel(ctx, count_run, &runs);
    CHECK(hook != NULL);
    gort_waitgroup children = {{0}};
    start_members(&children, one_in(random, 3) ? 2 : 0, random, live_under, ctx);

    gort_ctx *before = gort_ctx_swap(ctx);
    wait_for_cancellation(random);
    gort_ctx_swap(before);
    CHECK_NE(gort_ctx_error(ctx), 0);
    bool never_ran = gort_hook_free(hook);
    CHECK_EQ(runs, !never_ran);
    gort_waitgroup_wait(&children);
}

void cancel_contexts(struct test_random *random) {
    gort_ctx *root = gort_ctx_new(NULL, GORT_FOREVER);
    CHECK(root != NULL);
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 10), random, live_under, root);
    gort_sleep(a_moment(random));
    gort_ctx_cancel(root);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(root);
}

struct crew {
    atomic_int started, running;
    int limit, failing;
};

/* Those that start after the failing one wait for the cancellation that it brings. */
static int serve_in_crew(void *arg) {
    struct crew *crew = arg;
    CHECK_LE(++crew->running, crew->limit);
    int place = ++crew->started;
    gort_yield();
    if (place > crew->failing) {
        wait_for_cancellation(&(struct test_random){(uint64_t)place});
    }
    crew->running--;
    return place >= crew->failing ? place : 0;
}

void fail_a_group(struct test_random *random) {
    int size = between(random, 1, 60);
    struct crew crew = {.limit = between(random, 1, 8), .failing = between(random, 1, 2 * size)};
    gort_group *group = gort_group_new(NULL, (size_t)crew.limit);
    CHECK(group != NULL);
    int accepted = 0;
    int result = 0;
    while (accepted < size && (result = gort_group_go(group, serve_in_crew, &crew)) == 0) {
        accepted++;
    }
    CHECK(result == 0 || (result == -ECANCELED && accepted >= crew.failing));
    CHECK_EQ(gort_group_join(group), crew.failing <= size ? crew.failing : 0);
    CHECK_EQ(crew.started, accepted);
}

/* ---- Segments and panics ---- */

struct descent {
    struct test_random *random;
    int levels_left;
    bool panics;
    atomic_int deferred;
};

static void descend(void *arg) {
    struct descent *descent = arg;
    uint64_t words[2048];
    uint64_t key = (uint64_t)descent->levels_left;
    fill_words(words, COUNT_OF(words), key);
    GORT_DEFER(count_run, &descent->deferred);
    maybe_pause(descent->random);
    if (--descent->levels_left > 0) {
        size_t room = descent->levels_left % 32 == 8 ? 10 * KIB * KIB : 64 * KIB;
        CHECK_EQ(gort_grow_stack(room, descend, descent), 0);
    } else if (descent->panics) {
        gort_panic("at level %d", descent->levels_left);
    }
    check_words(words, COUNT_OF(words), key);
}

static void descend_and_return(void *shared, struct test_random *random) {
    (void)shared;
    int levels = between(random, 1, 60);
    struct descent descent = {random, levels, one_in(random, 2), 0};
    char message[32] = "";
    CHECK_EQ(gort_recover(descend, &descent, message, sizeof message), descent.panics);
    CHECK_STR(message, descent.panics ? "at level 0" : "");
    CHECK_EQ(descent.deferred, levels);
}

void panic_in_the_depths(struct test_random *random) {
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 3), random, descend_and_return, NULL);
    gort_waitgroup_wait(&wg);
}

/* ---- Residents ---- */

enum { RESIDENTS = 1024, GIFT_WORDS = 6 };

static struct resident {
    gort_mutex visitor;
    gort_chan *door;
} residents[RESIDENTS];
static gort_waitgroup residents_present;

/* Returns each gift with its own key in it. Some wake by themselves, now and then. */
static void reside(void *arg) {
    struct resident *self = arg;
    uint64_t key = (uint64_t)(self - residents);
    uint64_t belongings[32];
    uint64_t gift[GIFT_WORDS];
    fill_words(belongings, COUNT_OF(belongings), key);
    for (int result = 0; result != -EPIPE; check_words(belongings, COUNT_OF(belongings), key)) {
        touch_stack(key % 4 * 10 * KIB);
        gort_case knock = GORT_CASE_RECV(self->door, gift);
        gort_time deadline =
            key % 5 ? GORT_FOREVER : gort_after((int64_t)key * 5000000 + 1000000000);
        result = key % 7 ? gort_chan_recv_until(self->door, gift, deadline)
                         : gort_select(&knock, 1, deadline) ?: knock.result;
        if (result == 0) {
            check_words(gift, GIFT_WORDS, key + 1);
            fill_words(gift, GIFT_WORDS, key);
            CHECK_EQ(gort_chan_send(self->door, gift), 0);
        }
    }
    gort_waitgroup_done(&residents_present);
}

void residents_arrive(void) {
    gort_waitgroup_add(&residents_present, RESIDENTS);
    for (int i = 0; i < RESIDENTS; i++) {
        residents[i].door = gort_chan_new(GIFT_WORDS * sizeof(uint64_t), 0);
        CHECK(residents[i].door != NULL);
        gort_attr attr = {.name = "resident", .flags = i % 3 ? GORT_PRIVATE_STACK : 0};
        CHECK_EQ(gort_go_with(&attr, reside, &residents[i]), 0);
    }
}

void residents_leave(void) {
    for (int i = 0; i < RESIDENTS; i++) {
        CHECK_EQ(gort_chan_close(residents[i].door), 0);
    }
    gort_waitgroup_wait(&residents_present);
    for (int i = 0; i < RESIDENTS; i++) {
        gort_chan_release(residents[i].door);
    }
}

/* The first are visited often and the last seldom, so some visits meet a sweep at any pace. */
void visit_residents(struct test_random *random) {
    int key = test_random_below(random, RESIDENTS >> between(random, 0, 10));
    uint64_t gift[GIFT_WORDS];
    fill_words(gift, GIFT_WORDS, (uint64_t)key + 1);
    gort_mutex_lock(&residents[key].visitor);
    CHECK_EQ(gort_chan_send(residents[key].door, gift), 0);
    CHECK_EQ(gort_chan_recv(residents[key].door, gift), 0);
    gort_mutex_unlock(&residents[key].visitor);
    check_words(gift, GIFT_WORDS, (uint64_t)key);
    gort_sleep(a_moment(random) / 8);
}
