/* A program written for 0.1.0, which never changes. It uses whatever the header compiles into its
 * callers: the size and layout of each struct, the constants and the macros. */
#include <gort.h>

#include <assert.h>
#include <stdio.h>
#include <string.h>

/* An object with bytes after it that the library must leave alone. */
#define FENCED(type, name) \
    struct {               \
        type object;       \
        char fence[64];    \
    } name = {0}
#define CHECK_FENCE(name) assert(memcmp((name).fence, (char[64]){0}, 64) == 0)

static FENCED(gort_waitgroup, wg);
static FENCED(gort_mutex, mutex);
static FENCED(gort_rwmutex, rwmutex);
static FENCED(gort_cond, cond);
static FENCED(gort_once, once);
static int arrived, initialised;

static void count(void *counter) {
    ++*(int *)counter;
}

static void meet(void *expected) {
    gort_once_do(&once.object, count, &initialised);
    gort_mutex_lock(&mutex.object);
    GORT_DEFER_UNLOCK(&mutex.object);
    arrived++;
    gort_cond_broadcast(&cond.object);
    while (arrived < *(int *)expected)
        assert(gort_cond_wait(&cond.object, &mutex.object, GORT_FOREVER) == 0);
    gort_rwmutex_lock(&rwmutex.object);
    GORT_DEFER_UNLOCK(&rwmutex.object);
    gort_yield();
}

static void use_locks(void) {
    int expected = 4;
    for (int i = 0; i < expected; i++)
        assert(gort_waitgroup_go(&wg.object, meet, &expected) == 0);
    gort_waitgroup_wait(&wg.object);
    assert(arrived == expected && initialised == 1);
    CHECK_FENCE(wg);
    CHECK_FENCE(mutex);
    CHECK_FENCE(rwmutex);
    CHECK_FENCE(cond);
    CHECK_FENCE(once);
}

static void send_why_woken(void *copy) {
    gort_chan *results = *(gort_chan **)copy;
    GORT_DEFER_DONE(&wg.object);
    int why = gort_sleep(3600 * GORT_SECOND);
    gort_ctx *ctx = gort_ctx_swap(NULL);
    assert(GORT_SEND(results, &why) == 0);
    gort_ctx_swap(ctx);
}

static void use_attributes_and_select(void) {
    gort_chan *results = gort_chan_new(sizeof(int), 0);
    GORT_DEFER_RELEASE(results);
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(GORT_MILLISECOND));
    GORT_DEFER_RELEASE(ctx);
    int why = 0;
    gort_case cases[] = {GORT_CASE_SEND(NULL, &why), GORT_CASE_RECV(results, &why)};
    assert(gort_select(cases, 2, GORT_NO_WAIT) == -EAGAIN);

    gort_attr attr = {"old", 1 << 20, sizeof results, ctx, GORT_PRIVATE_STACK, {0}};
    gort_waitgroup_add(&wg.object, 1);
    assert(gort_go_with(&attr, send_why_woken, &results) == 0);
    assert(gort_select(cases, 2, GORT_FOREVER) == 1 && cases[1].result == 0 && why == -ECANCELED);
    gort_waitgroup_wait(&wg.object);
    gort_chan_close(results);
    assert(gort_select(cases, 2, GORT_FOREVER) == 1 && cases[1].result == -EPIPE);
}

static void give_up(void *calls) {
    GORT_DEFER(count, calls);
    GORT_DEFER(count, calls);
    gort_panic("after %d", *(int *)calls);
}

static void use_panics(void) {
    int calls = 0;
    char message[16];
    assert(gort_recover(give_up, &calls, message, sizeof message));
    assert(calls == 2 && strcmp(message, "after 0") == 0);
}

static void use_sockets(void) {
    gort_fd listener = gort_listen("tcp", "127.0.0.1:0");
    GORT_DEFER_CLOSE(listener);
    FENCED(gort_addr, bound);
    char address[64];
    assert(gort_local_addr(listener, &bound.object) == 0);
    assert(bound.object.storage.ss_family == AF_INET && bound.object.size == 16);
    CHECK_FENCE(bound);
    assert(gort_addr_format(&bound.object, address, sizeof address) > 0);
    gort_fd client = gort_dial("tcp", address, GORT_FOREVER);
    GORT_DEFER_CLOSE(client);
    assert(gort_fd_wait(client, GORT_READABLE | GORT_WRITABLE, GORT_FOREVER) == GORT_WRITABLE);
    assert(gort_fd_wait(listener, GORT_READABLE, GORT_FOREVER) == GORT_READABLE);
}

static void use_stats(void) {
    FENCED(gort_stats, stats);
    gort_read_stats(&stats.object, sizeof stats.object);
    assert(stats.object.goroutines >= 1 && stats.object.threads >= 1 && stats.object.spawns >= 5);
    CHECK_FENCE(stats);
}

static int run(int argc, char **argv) {
    (void)argc;
    (void)argv;
    use_locks();
    use_attributes_and_select();
    use_panics();
    use_sockets();
    use_stats();
    /* Libraries built against different releases may share these. */
    printf("%zu %zu %zu %zu %zu %zu %zu %zu %zu %zu\n", sizeof(gort_waitgroup), sizeof(gort_mutex),
           sizeof(gort_rwmutex), sizeof(gort_cond), sizeof(gort_once), sizeof(gort_attr),
           sizeof(gort_case), sizeof(gort_addr), sizeof(gort_defer),
           offsetof(gort_stats, handoffs));
    return 0;
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
