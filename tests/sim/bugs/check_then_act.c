/* Each access is locked, but the check and the booking are not locked together. */
#include "bug.h"

struct show {
    gort_mutex lock;
    int seats;
};

static void book(void *arg) {
    struct show *show = arg;
    gort_mutex_lock(&show->lock);
    bool has_room = show->seats > 0;
    if (!fixed) {
        gort_mutex_unlock(&show->lock);
        gort_mutex_lock(&show->lock);
    }
    show->seats -= has_room;
    gort_mutex_unlock(&show->lock);
}

BUG(check_then_act, GORT_SIM_PANIC, 0) {
    struct show show = {.seats = 3};
    TOGETHER(&show, book, book, book, book);
    EXPECT(show.seats == 0);
}
