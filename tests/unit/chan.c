/* A channel may be released while the call that woke its last waiter still has its lock. */
#include "go.h"

#undef COUNT_OF /* the runtime has its own */
#include "sync/chan.h"

#include <unistd.h>

static atomic_bool unlocking, dropped;

static void drop(void *elem) {
    (void)elem;
    CHECK(unlocking);
    dropped = true;
}

static void *release(void *ch) {
    gort_chan_release(ch);
    return NULL;
}

TEST_PLAIN(the_last_release_waits_for_the_lock) {
    gort_chan *ch = gort_chan_new_with(sizeof(int), 1, drop);
    send_int(ch, 1);
    gort__chan_lock(ch);
    pthread_t thread = thread_start(release, ch);
    usleep(20000); /* time enough to get it wrong */
    unlocking = true;
    gort__chan_unlock(ch);
    thread_join(thread);
    CHECK(dropped);
}
