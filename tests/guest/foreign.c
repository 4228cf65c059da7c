/* Threads that the runtime did not create need no registration, and leave nothing behind. */
#include "bodies.h"
#include "go.h"

static void *visit(void *key) {
    gort_chan *ch = int_chan(0);
    GORT_DEFER_RELEASE(ch);
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(AN_HOUR));
    GORT_DEFER_RELEASE(ctx);
    CHECK(gort_key_get(*(gort_key *)key) == NULL);
    CHECK_EQ(gort_key_set(*(gort_key *)key, ch), 0);

    CHECK(gort_ctx_swap(ctx) == NULL);
    CHECK_EQ(gort_go(send_one, ch), 0);
    CHECK_EQ(gort_chan_recv_until(ch, NULL, gort_after(AN_HOUR)), 0);
    gort_ctx_swap(NULL);
    return NULL;
}

static void receive_visitors(int count, gort_key key) {
    pthread_t threads[4];
    for (int visited = 0; visited < count; visited += (int)COUNT_OF(threads)) {
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            threads[i] = thread_start(visit, &key);
        }
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            thread_join(threads[i]);
        }
    }
}

TEST_PLAIN(short_lived_threads_come_and_go) {
    gort_key key = 0;
    CHECK_EQ(gort_key_new(&key, NULL), 0);
    receive_visitors(100, key);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST_PLAIN(short_lived_threads_leak_nothing, "heavy") {
    enum { VISITORS = 10000 };
    gort_key key = 0;
    CHECK_EQ(gort_key_new(&key, NULL), 0);
    receive_visitors(1000, key);
    int64_t descriptors = test_descriptor_count();
    int64_t mappings = test_mapping_count();
    int64_t resident = test_resident_bytes();

    /* The margins are for the runtime's own threads and caches, which may still be growing. */
    receive_visitors(VISITORS, key);
    CHECK_LT(test_descriptor_count(), descriptors + 20);
    CHECK_LT(test_mapping_count(), mappings + 100);
    CHECK_LT(test_resident_bytes(), resident + (int64_t)VISITORS * 100);
}
