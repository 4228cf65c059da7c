/* foreign.c: waiting for readiness, on gort's descriptors and on other people's. */
#include "net.h"

#include <fcntl.h>

enum { BOTH = GORT_READABLE | GORT_WRITABLE };

struct ends {
    int near, far;
};

static struct ends os_pair(void) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    return (struct ends){ends[0], ends[1]};
}

TEST(fd_wait_reports_what_is_ready_now) {
    struct pair pair = tcp_pair();
    CHECK_EQ(gort_fd_wait(pair.far, 0, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_fd_wait(pair.far, 4, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_fd_wait(pair.far, BOTH, GORT_FOREVER), GORT_WRITABLE);
    CHECK_EQ(gort_fd_wait(pair.far, GORT_READABLE, GORT_NO_WAIT), -EAGAIN);
    write_text(pair.near, "ab");
    CHECK_EQ(gort_fd_wait(pair.far, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    expect_text(pair.far, "a");
    CHECK_EQ(gort_fd_wait(pair.far, BOTH, GORT_FOREVER), BOTH);
    CHECK_EQ(read(gort_fd_os(pair.far), &(char){0}, 1), 1);
    CHECK_EQ(gort_fd_wait(pair.far, GORT_READABLE, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(gort_fd_wait(pair.far, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
}

TEST(os_fd_wait_keeps_to_deadline_and_context_and_changes_nothing) {
    struct ends ends = os_pair();
    int flags = fcntl(ends.near, F_GETFL);
    CHECK_EQ(gort_os_fd_wait(-1, GORT_READABLE, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_os_fd_wait(900, GORT_READABLE, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_os_fd_wait(ends.near, 0, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_os_fd_wait(ends.near, BOTH, GORT_FOREVER), GORT_WRITABLE);
    CHECK_EQ(gort_os_fd_wait(ends.near, GORT_READABLE, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_os_fd_wait(ends.near, GORT_READABLE, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(gort_os_fd_wait(ends.near, GORT_READABLE, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_os_fd_wait(ends.near, GORT_WRITABLE, GORT_FOREVER), -ECANCELED);
    leave_context();
    CHECK_EQ(fcntl(ends.near, F_GETFL), flags);
    close(ends.near); /* no copy of it is left, so the peer sees the end */
    CHECK_EQ(recv(ends.far, &(char){0}, 1, MSG_DONTWAIT), 0);
}

static void wait_for_input(void *os_fd) {
    CHECK_EQ(gort_os_fd_wait(*(int *)os_fd, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
}

TEST(several_can_wait_on_one_os_fd) {
    struct pair pair = tcp_pair(); /* even one that gort is polling already */
    int os_fd = gort_fd_os(pair.far);
    gort_waitgroup wg = {0};
    spawn_many(&wg, 10, wait_for_input, &os_fd);
    CHECK_EQ(gort_os_fd_wait(os_fd, GORT_READABLE, gort_after(BRIEFLY)), -ETIMEDOUT);
    write_text(pair.near, "x");
    gort_waitgroup_wait(&wg);
    expect_text(pair.far, "x");
}

TEST(os_fd_wait_follows_a_number_from_file_to_file) {
    int number = os_pair().near;
    for (int i = 0; i < 100; i++) {
        struct ends ends = os_pair();
        CHECK_EQ(dup2(ends.near, number), number); /* the old file lives on, and stays readable */
        CHECK_EQ(gort_os_fd_wait(number, GORT_READABLE, gort_now()), -ETIMEDOUT);
        gort_waitgroup wg = {0};
        spawn(&wg, wait_for_input, &number);
        gort_yield();
        CHECK_EQ(write(ends.far, "x", 1), 1);
        gort_waitgroup_wait(&wg);
    }
}

static void wait_for_urgent_data(void *os_fd) {
    struct pollfd entry = {*(int *)os_fd, POLLPRI, 0};
    CHECK_EQ(gort_poll(&entry, 1, GORT_FOREVER), -ECANCELED);
}

static void read_second_letter(void *fd) {
    expect_text(*(gort_fd *)fd, "b");
}

TEST(a_wait_in_progress_leaves_the_numbers_next_owner_alone) {
    struct ends old = os_pair(), fresh = os_pair();
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_attr attr = {.ctx = ctx};
    CHECK_EQ(gort_go_with(&attr, wait_for_urgent_data, &old.near), 0);
    let_others_park();

    CHECK_EQ(dup3(fresh.near, old.near, 0), old.near);
    gort_fd next_owner = opened(gort_fd_adopt(old.near));
    CHECK_EQ(write(fresh.far, "a", 1), 1);
    let_others_park();
    expect_text(next_owner, "a");
    gort_ctx_cancel(ctx);
    gort_ctx_release(ctx);
    WAIT_UNTIL(stats_now().goroutines == 1);

    gort_waitgroup wg = {0};
    spawn(&wg, read_second_letter, &next_owner);
    let_others_park();
    CHECK_EQ(write(fresh.far, "b", 1), 1);
    gort_waitgroup_wait(&wg);
}

TEST(a_descriptor_can_be_adopted_during_or_after_a_wait) {
    struct ends ends = os_pair();
    gort_waitgroup wg = {0};
    spawn(&wg, wait_for_input, &ends.near);
    CHECK_EQ(gort_os_fd_wait(ends.near, GORT_READABLE, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_fd fd = opened(gort_fd_adopt(ends.near));
    CHECK_EQ(write(ends.far, "a", 1), 1);
    gort_waitgroup_wait(&wg);
    expect_text(fd, "a");
    spawn(&wg, read_second_letter, &fd);
    let_others_park();
    CHECK_EQ(write(ends.far, "b", 1), 1);
    gort_waitgroup_wait(&wg);
}

static void wait_until_closed(void *os_fd) {
    CHECK_EQ(gort_os_fd_wait(*(int *)os_fd, GORT_READABLE, GORT_FOREVER), -EBADF);
}

TEST(a_wait_notices_that_the_owner_has_closed_the_descriptor, "procs=2") {
    int foreign = fcntl(os_pair().near, F_DUPFD, 100); /* numbers that nobody will take */
    int adopted = fcntl(os_pair().near, F_DUPFD, 100);
    gort_fd fd = opened(gort_fd_adopt(adopted));
    gort_waitgroup wg = {0};
    spawn(&wg, wait_until_closed, &foreign);
    spawn(&wg, wait_until_closed, &adopted);
    let_others_park();
    CHECK_EQ(close(foreign), 0);
    CHECK_EQ(gort_close(fd), 0);
    gort_waitgroup_wait(&wg);
}

static void wait_with_no_descriptor_free(struct ends ends) {
    use_up_descriptors();
    CHECK_EQ(gort_os_fd_wait(ends.near, GORT_READABLE, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_waitgroup wg = {0};
    spawn_many(&wg, 10, wait_for_input, &ends.near);
    let_others_park();
    CHECK_EQ(write(ends.far, "x", 1), 1);
    gort_waitgroup_wait(&wg);
}

TEST(waiting_needs_no_free_descriptor) {
    tcp_pair();
    wait_with_no_descriptor_free(os_pair());
}

TEST(not_even_the_first_wait_needs_a_free_descriptor) {
    wait_with_no_descriptor_free(os_pair());
}

TEST(the_owner_keeps_its_lock, "procs=1") {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(fcntl(ends[0], F_SETLK, &(struct flock){.l_type = F_RDLCK}), 0);
    CHECK_EQ(gort_os_fd_wait(ends[0], GORT_READABLE, gort_after(BRIEFLY)), -ETIMEDOUT);
    struct flock rival = {.l_type = F_WRLCK};
    CHECK_EQ(fcntl(ends[1], F_OFD_GETLK, &rival), 0);
    CHECK_EQ(rival.l_type, F_RDLCK);
}

/* ---- gort_poll ---- */

TEST(poll_answers_as_the_kernels_does) {
    struct ends quiet = os_pair(), loud = os_pair(), gone = os_pair();
    CHECK_EQ(write(loud.far, "x", 1), 1);
    CHECK_EQ(close(gone.far), 0);
    struct pollfd fds[] = {{quiet.near, POLLIN, -1}, {-1, POLLIN, -1},  {loud.near, POLLIN, 0},
                           {loud.near, POLLOUT, 0},  {gone.near, 0, 0}, {900, POLLIN, 0}};
    CHECK_EQ(gort_poll(fds, COUNT_OF(fds), GORT_FOREVER), 4);
    const short expected[] = {0, 0, POLLIN, POLLOUT, POLLHUP, POLLNVAL};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        CHECK_EQ(fds[i].revents, expected[i]);
    }
    CHECK_EQ(gort_poll(fds, 2, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_poll(fds, 2, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_poll(fds, 3, gort_after(-BRIEFLY)), 1);
    CHECK_EQ(gort_poll(NULL, 0, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_poll(NULL, 1, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_poll(fds, SIZE_MAX, GORT_FOREVER), -EINVAL);
    be_cancelled_soon();
    CHECK_EQ(gort_poll(fds, 2, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_poll(fds, 3, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(fds[2].revents, 0);
    CHECK_EQ(gort_poll(fds, 3, GORT_NO_WAIT), 1);
    leave_context();
}

static void send_urgent_data(void *os_fd) {
    let_others_park();
    CHECK_EQ(send(*(int *)os_fd, "!", 1, MSG_OOB), 1);
}

/* A wait also looks for itself, after a second, but half this many would outlast the case. */
enum { ROUNDS = 130 };

TEST(poll_is_woken_by_rarer_events_too) {
    for (int i = 0; i < ROUNDS; i++) {
        struct pair pair = tcp_pair();
        int sender = gort_fd_os(pair.near);
        int receiver = i % 2 ? dup(gort_fd_os(pair.far)) : gort_fd_os(pair.far);
        gort_waitgroup wg = {0};
        spawn(&wg, send_urgent_data, &sender);
        struct pollfd entry = {receiver, POLLPRI, 0};
        CHECK_EQ(gort_poll(&entry, 1, GORT_FOREVER), 1);
        CHECK_EQ(entry.revents, POLLPRI);
        gort_waitgroup_wait(&wg);
    }
}

enum { LINES = 16, MESSAGES = 1000 };
static struct ends lines[LINES];

static void echo_any_line(void *unused) {
    (void)unused;
    struct pollfd fds[LINES];
    for (int i = 0; i < LINES; i++) {
        fds[i] = (struct pollfd){lines[i].far, POLLIN, 0};
    }
    for (int left = MESSAGES; left > 0;) {
        int ready = gort_poll(fds, LINES, GORT_FOREVER);
        CHECK_GT(ready, 0);
        left -= ready;
        for (int i = 0; i < LINES; i++) {
            if (fds[i].revents) {
                CHECK_EQ(read(fds[i].fd, &(char){0}, 1), 1);
                CHECK_EQ(write(fds[i].fd, "x", 1), 1);
            }
        }
    }
}

/* Its waits are on the same numbers, for another event, and are forever being given up. */
static void pester(void *done) {
    for (int i = 0; !*(atomic_bool *)done; i++) {
        struct pollfd entry = {lines[i % LINES].far, POLLPRI, 0};
        CHECK_EQ(gort_poll(&entry, 1, gort_after(50 * GORT_MICROSECOND)), -ETIMEDOUT);
    }
}

TEST_PLAIN(poll_misses_no_event_and_leaves_nothing_behind) {
    for (int i = 0; i < LINES; i++) {
        lines[i] = os_pair();
    }
    gort_fd adopted = opened(gort_fd_adopt(lines[0].far));
    atomic_bool done = false;
    gort_waitgroup wg = {0};
    CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_PRIVATE_STACK}, echo_any_line, NULL), 0);
    spawn(&wg, pester, &done);
    struct test_random random = test_random_stream(0);
    for (int i = 0; i < MESSAGES; i++) {
        int near = lines[test_random_below(&random, LINES)].near;
        CHECK_EQ(write(near, "x", 1), 1);
        wait_for_input(&near);
        CHECK_EQ(read(near, &(char){0}, 1), 1);
    }
    done = true;
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_close(adopted), 0);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}
