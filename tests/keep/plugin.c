/* A plug-in that uses gort, in a host that does not. Its own frames keep no thread. */
#include "keeps.h"

#include "library.h"

static void try_each(void *unused) {
    (void)unused;
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    for (int round = 0; round < 2; round++) {
        CHECK(!a_yield_keeps());
        CHECK_EQ(pthread_rwlock_wrlock(&lock), 0);
        CHECK(a_yield_keeps());
        CHECK_EQ(pthread_rwlock_unlock(&lock), 0);
        bool kept = false;
        CHECK(library_call(note_if_kept, &kept) && kept);
    }
}

void plugin_run(void) {
    run_many(1, try_each, NULL);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}
