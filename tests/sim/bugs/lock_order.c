/* Three transfers each lock the payer first, and so can wait for each other in a ring. */
#include "bug.h"

struct account {
    gort_mutex lock;
    int balance;
};

static void transfer(struct account *from, struct account *to) {
    bool reversed = fixed && to < from;
    gort_mutex_lock(reversed ? &to->lock : &from->lock);
    gort_mutex_lock(reversed ? &from->lock : &to->lock);
    from->balance--;
    to->balance++;
    gort_mutex_unlock(&to->lock);
    gort_mutex_unlock(&from->lock);
}

static void first_pays(void *accounts) {
    transfer((struct account *)accounts, (struct account *)accounts + 1);
}

static void second_pays(void *accounts) {
    transfer((struct account *)accounts + 1, (struct account *)accounts + 2);
}

static void third_pays(void *accounts) {
    transfer((struct account *)accounts + 2, (struct account *)accounts);
}

BUG(lock_order, GORT_SIM_DEADLOCK, 0) {
    struct account accounts[3] = {0};
    TOGETHER(accounts, first_pays, second_pays, third_pays);
}
