/* gort_sendfile. */
#include "../io/net.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { FILE_SIZE = 1 << 20, OFFSET = 1001 };
static char content[FILE_SIZE], received[2 * FILE_SIZE];
static int file;

static void make_file(void) {
    for (size_t i = 0; i < FILE_SIZE; i++) {
        content[i] = (char)(i % 251);
    }
    FILE *stream = tmpfile();
    CHECK(stream != NULL);
    file = fileno(stream);
    CHECK_EQ(write(file, content, FILE_SIZE), FILE_SIZE);
}

/* Each holds far less than the file. `far` is the end to write. */
enum { PAIR_KINDS = 3 };
static struct pair small_pair(int kind) {
    struct pair pair = kind == 0 ? tcp_pair() : kind == 1 ? unix_pair(SOCK_STREAM) : pipe_pair();
    if (kind < 2) {
        int size = 64 << 10;
        CHECK_EQ(setsockopt(gort_fd_os(pair.far), SOL_SOCKET, SO_SNDBUF, &size, sizeof size), 0);
    }
    return pair;
}

static void send_all(void *fd) {
    size_t written = 0;
    CHECK_EQ(gort_sendfile(*(gort_fd *)fd, file, 0, FILE_SIZE, &written, GORT_FOREVER), 0);
    CHECK_EQ(written, FILE_SIZE);
}

TEST(two_files_sent_at_once_stay_whole) {
    make_file();
    for (int kind = 0; kind < PAIR_KINDS; kind++) {
        struct pair pair = small_pair(kind);
        gort_waitgroup wg = {0};
        spawn_many(&wg, 2, send_all, &pair.far);
        read_exactly(pair.near, received, sizeof received);
        gort_waitgroup_wait(&wg);
        CHECK_EQ(memcmp(received, content, FILE_SIZE), 0);
        CHECK_EQ(memcmp(received + FILE_SIZE, content, FILE_SIZE), 0);
        close_pair(pair);
    }
    CHECK_EQ(lseek(file, 0, SEEK_CUR), FILE_SIZE);
}

TEST(a_send_that_gives_up_says_exactly_how_much_went) {
    make_file();
    for (int kind = 0; kind < PAIR_KINDS; kind++) {
        struct pair pair = small_pair(kind);
        size_t total = 0, written;
        static const int errors[] = {-EAGAIN, -ETIMEDOUT, -ECANCELED};
        for (int i = 0; i < 3; i++, total += written) {
            gort_time deadlines[] = {GORT_NO_WAIT, gort_after(BRIEFLY), GORT_FOREVER};
            GORT_WITH_DEADLINE(i == 2 ? gort_after(BRIEFLY) : GORT_FOREVER);
            CHECK_EQ(gort_sendfile(pair.far, file, OFFSET + (off_t)total,
                                   FILE_SIZE - OFFSET - total, &written, deadlines[i]),
                     errors[i]);
        }
        CHECK_GT(total, 0);
        read_exactly(pair.near, received, total);
        CHECK_EQ(memcmp(received, content + OFFSET, total), 0);
        CHECK_EQ(gort_close(pair.far), 0);
        CHECK_EQ(read_byte(pair.near, GORT_FOREVER), 0);
        CHECK_EQ(gort_close(pair.near), 0);
    }
}

TEST(a_bad_range_is_an_error, "procs=2") {
    make_file();
    for (int kind = 0; kind < PAIR_KINDS; kind++) {
        struct pair pair = small_pair(kind);
        size_t written;
        CHECK_EQ(gort_sendfile(pair.far, file, FILE_SIZE - 5, SIZE_MAX, &written, GORT_FOREVER),
                 -ENODATA);
        CHECK_EQ(written, 5);
        CHECK_EQ(gort_sendfile(pair.far, file, -1, 1, &written, GORT_FOREVER), -EINVAL);
        CHECK_EQ(written, 0);
        CHECK_EQ(gort_sendfile(pair.far, -1, 0, 1, NULL, GORT_FOREVER), -EBADF);
        CHECK_EQ(gort_sendfile(pair.far, file, 0, 0, NULL, GORT_FOREVER), 0);
        read_exactly(pair.near, received, 5);
        close_pair(pair);
    }
    struct pair datagrams = unix_pair(SOCK_DGRAM);
    CHECK_EQ(gort_sendfile(datagrams.far, file, 0, 1, NULL, GORT_FOREVER), -EOPNOTSUPP);
    close_pair(datagrams);
}

TEST(a_file_that_the_kernel_will_not_send_is_copied, "procs=2") {
    struct pair pair = tcp_pair();
    int status = open("/proc/self/status", O_RDONLY);
    CHECK_EQ(gort_sendfile(pair.far, status, 0, 5, NULL, GORT_FOREVER), 0);
    expect_text(pair.near, "Name:");
    CHECK_EQ(close(status), 0);
    close_pair(pair);
}

static void send_until_broken(void *fd) {
    int error;
    while ((error = gort_sendfile(*(gort_fd *)fd, file, 0, FILE_SIZE, NULL, GORT_FOREVER)) !=
           -EPIPE) {
        CHECK(error == 0 || error == -ECONNRESET);
    }
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGPIPE));
}

/* A peer that closed before the send began resets it part way, when some bytes have been counted.
 */
TEST(a_peer_that_has_gone_raises_no_sigpipe) {
    make_file();
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for (int round = 0; round < 10 * PAIR_KINDS; round++) {
        struct pair pair = round % PAIR_KINDS == 0 ? tcp_pair() : small_pair(round % PAIR_KINDS);
        gort_waitgroup wg = {0};
        spawn(&wg, send_until_broken, &pair.far);
        read_exactly(pair.near, received, round % 2 ? 100000 : 0);
        CHECK_EQ(gort_close(pair.near), 0);
        gort_waitgroup_wait(&wg);
        gort_close(pair.far);
    }
}
