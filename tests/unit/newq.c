/* The owner's side of the deque of newgs, on a processor that is as slow to show a store as C11
 * allows. Real ones do that too seldom for a test, and never while two threads share a core. */
#include "test.h"

#include "base/lock.h"
#include "base/random.h"
#include "sched/state/newg.h"

/* The owner's last store, which others do not see yet unless it was sequentially consistent. */
static struct {
    _Atomic int64_t *place;
    int64_t value;
} pending;

static void show_pending(void) {
    if (pending.place) {
        *pending.place = pending.value;
        pending.place = NULL;
    }
}

static void store_slowly(_Atomic int64_t *place, int64_t value, memory_order order) {
    show_pending();
    pending.place = place;
    pending.value = value;
    if (order == memory_order_seq_cst) {
        show_pending();
    }
}

#undef atomic_store_explicit
#undef atomic_exchange_explicit
#define atomic_store_explicit store_slowly
#define atomic_exchange_explicit store_slowly
#include "sched/state/newq.h"

TEST_PLAIN(the_last_newg_goes_to_the_owner_or_a_thief_but_not_both) {
    static struct newq deque;
    gort__newq_push(&deque, &(struct newg){0});
    show_pending();
    CHECK(gort__newq_pop(&deque) != NULL);
    struct newg loot;
    CHECK_EQ(gort__newq_grab(&deque, &loot, 1, true), 0);
}
