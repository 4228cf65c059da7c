/* A program written for 0.2.0, which never changes. It uses what that release's header newly
 * compiles into its callers: the size and layout of each struct, the constants and the macros. */
#include <gort.h>

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* An object with bytes after it that the library must leave alone. */
#define FENCED(type, name) \
    struct {               \
        type object;       \
        char fence[64];    \
    } name = {0}
#define CHECK_FENCE(name) assert(memcmp((name).fence, (char[64]){0}, 64) == 0)

static void use_sized_cases(void) {
    gort_chan *ch = gort_chan_new(sizeof(long), 1);
    GORT_DEFER_RELEASE(ch);
    long sent = 42;
    long received = 0;
    gort_case cases[] = {GORT_ON_RECV(ch, &received), GORT_ON_SEND(ch, &sent)};
    assert(gort_select(cases, 2, GORT_FOREVER) == 1);
    assert(gort_select(cases, 2, GORT_FOREVER) == 0 && received == sent);
}

static void use_scopes(void) {
    gort_sema *sema = gort_sema_new(1);
    assert(gort_sema_acquire(sema, 1, GORT_NO_WAIT) == 0);
    {
        GORT_WITH_DEADLINE(gort_after(GORT_MILLISECOND));
        gort_ctx *ended = gort_ctx_current();
        assert(gort_sema_acquire(sema, 1, GORT_FOREVER) == -ECANCELED);
        GORT_SHIELD(GORT_FOREVER);
        assert(gort_sleep(1) == 0);
        GORT_WITH_CONTEXT(ended);
        assert(gort_sleep(3600 * GORT_SECOND) == -ECANCELED);
    }
    assert(gort_ctx_current() == NULL);
    gort_sema_release(sema, 1);
    gort_sema_free(sema);
}

static void use_children(void) {
    const char *argv[] = {"sh", "-c", "cat; echo $WORD >&2; pwd; exit 3", NULL};
    const char *env[] = {"WORD=old", NULL};
    gort_command command = {argv, env, "/", "in ", 3, 100, GORT_SECOND, {0}};
    FENCED(gort_output, output);
    assert(gort_run(&command, &output.object, GORT_FOREVER) >= 0);
    assert(WEXITSTATUS(output.object.status) == 3);
    assert(output.object.out_size == 5 && strcmp(output.object.out, "in /\n") == 0);
    assert(output.object.err_size == 4 && strcmp(output.object.err, "old\n") == 0);
    gort_output_free(&output.object);
    CHECK_FENCE(output);
}

static void use_stats(void) {
    FENCED(gort_stats, stats);
    gort_read_stats(&stats.object, sizeof stats.object);
    assert(stats.object.goroutines_running == 1 && stats.object.thread_limit > 0);
    assert(stats.object.stack_reserved > stats.object.stack_resident);
    CHECK_FENCE(stats);
}

static int run(int argc, char **argv) {
    (void)argc;
    (void)argv;
    use_sized_cases();
    use_scopes();
    use_stats(); /* first, since a goroutine that served a child may be seen on its way out */
    use_children();
    /* Libraries built against different releases may share these. */
    printf("%zu %zu %zu %zu %d %d %d %d %d\n", sizeof(gort_command), sizeof(gort_output),
           offsetof(gort_stats, stack_resident), offsetof(gort_stats, waits_ns), GORT_WAIT_BUCKETS,
           GORT_PROFILE_CPU, GORT_PROFILE_BLOCK, GORT_PROFILE_MUTEX, GORT_PROFILE_GOROUTINE);
    return 0;
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
