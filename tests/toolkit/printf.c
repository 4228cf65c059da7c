/* gort_printf. */
#include "../io/net.h"

#include <wchar.h>

TEST(text_of_any_length_is_written_exactly, "procs=2") {
    struct pair pair = pipe_pair();
    char text[600];
    for (int width = 1; width < (int)sizeof text; width++) {
        CHECK_EQ(gort_printf(pair.far, GORT_FOREVER, "%0*d", width, 7), 0);
        CHECK_EQ(gort_read(pair.near, text, sizeof text, GORT_FOREVER), width);
        CHECK_EQ(text[width - 1], '7');
    }
    CHECK_EQ(gort_printf(pair.far, GORT_FOREVER, "%s", ""), 0);
    CHECK_EQ(gort_printf(pair.far, GORT_FOREVER, "a%lc", (wint_t)0xd800), -EILSEQ);
    CHECK_EQ(read_byte(pair.near, GORT_NO_WAIT), -EAGAIN);
    fill(pair.far);
    CHECK_EQ(gort_printf(pair.far, gort_after(BRIEFLY), "stalled"), -ETIMEDOUT);
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(gort_printf(pair.far, GORT_FOREVER, "gone"), -EPIPE);
    CHECK_EQ(gort_close(pair.far), 0);
}

enum { WRITERS = 200, WIDTH = 9000 }; /* over PIPE_BUF, so the kernel would mix them */
static atomic_int begun;

static void log_a_line(void *fd) {
    int number = begun++;
    CHECK_EQ(gort_printf(*(gort_fd *)fd, GORT_FOREVER, "%03d%*s%03d\n", number, WIDTH, "", number),
             0);
}

TEST(lines_to_a_stalled_pipe_stay_whole_and_take_no_threads) {
    struct pair pair = pipe_pair();
    gort_waitgroup wg = {0};
    spawn_many(&wg, WRITERS, log_a_line, &pair.far);
    WAIT_UNTIL(begun == WRITERS);
    CHECK_LT(stats_now().threads, WRITERS / 2);
    gort_reader *r = gort_reader_new(pair.near, 0);
    for (int i = 0; i < WRITERS; i++) {
        const char *line;
        CHECK_EQ(gort_reader_until(r, '\n', &line, GORT_FOREVER), WIDTH + 7);
        CHECK_EQ(strspn(line + 3, " "), WIDTH);
        CHECK_EQ(memcmp(line, line + 3 + WIDTH, 3), 0);
    }
    gort_waitgroup_wait(&wg);
    gort_reader_free(r);
    close_pair(pair);
}
