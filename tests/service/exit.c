/* What becomes of a gort_writer's output when the process exits. */
#include "sink.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

static gort_writer *output;

static void write_to_stdout(const char *text) {
    output = gort_writer_new(opened(gort_fd_adopt(STDOUT_FILENO)), 0);
    put(output, text);
}

CHILD(exits_in_a_goroutine) {
    write_to_stdout("all");
    exit(3);
}

CHILD_PLAIN(exits_on_a_thread) {
    write_to_stdout("all");
    exit(3);
}

static void exit_at_once(int signo) {
    (void)signo;
    exit(3); // NOLINT(bugprone-signal-handler): programs do
}

CHILD(exits_in_a_signal_handler) {
    write_to_stdout("all");
    CHECK(signal(SIGUSR1, exit_at_once) != SIG_ERR);
    raise(SIGUSR1);
}

static void write_last_words(void) {
    put(output, "ll");
}

CHILD(writes_in_an_exit_handler) {
    CHECK_EQ(atexit(write_last_words), 0);
    write_to_stdout("a");
    exit(3);
}

static void check_all_is_sent(struct test_child child) {
    CHECK_STR(child.out, "all");
    CHECK_STR(child.err, "");
    CHECK_EQ(child.status, 3);
}

TEST_PLAIN(an_exit_sends_what_is_held) {
    check_all_is_sent(RUN_CHILD(exits_in_a_goroutine));
    check_all_is_sent(RUN_CHILD(exits_on_a_thread));
    check_all_is_sent(RUN_CHILD(writes_in_an_exit_handler));
}

TEST_PLAIN(so_does_one_from_a_signal_handler, "native") {
    check_all_is_sent(RUN_CHILD(exits_in_a_signal_handler));
}

/* ---- Sinks of the program's ---- */

static struct sink sink;

static void check_before_cleaning_up(void) {
    CHECK_EQ(sink.size, 3);
}

CHILD(uses_a_library_that_cleans_up) {
    write_to_stdout("");
    CHECK_EQ(atexit(check_before_cleaning_up), 0);
    put(writer_to(&sink, 0), "all");
    exit(0);
}

TEST_PLAIN(output_goes_before_the_library_of_its_sink_cleans_up) {
    CHECK_CHILD(uses_a_library_that_cleans_up, 0, "");
}

/* It takes 2.4 s in all, which is longer than an exit waits for a peer that takes nothing. */
static int trickle(void *unused, const void *buf, size_t size, size_t *written,
                   gort_time deadline) {
    (void)unused;
    *written = 0;
    if (deadline.ns == GORT_NO_WAIT.ns) {
        return -EAGAIN;
    }
    gort_sleep((gort_duration)size * 100 * GORT_MICROSECOND);
    CHECK_EQ(write(STDOUT_FILENO, buf, size), size);
    *written = size;
    return 0;
}

CHILD(exits_before_three_kinds_of_peer) {
    CHECK_EQ(
        gort_writer_printf(gort_writer_new_with(trickle, NULL, 0), GORT_FOREVER, "%24000s", ""), 0);
    sink.gate = int_chan(0);
    put(writer_to(&sink, 0), "stalled");
    struct pair gone = pipe_pair();
    CHECK_EQ(gort_close(gone.near), 0);
    put(gort_writer_new(gone.far, 0), "unwanted");
    exit(0);
}

TEST_PLAIN(an_exit_waits_for_a_slow_peer_and_tells_of_a_stalled_one, "native", "procs=2") {
    struct test_child child = RUN_CHILD(exits_before_three_kinds_of_peer);
    CHECK_EQ(strlen(child.out), 24000);
    CHECK_EQ(test_occurrences(child.err, "7 bytes of a gort_writer unwritten: its peer has"), 1);
}

CHILD(exits_with_a_full_disk) {
    put(gort_writer_new(opened(gort_fd_adopt(open("/dev/full", O_WRONLY | O_CLOEXEC))), 0), "lost");
    exit(0);
}

TEST_PLAIN(an_exit_tells_of_an_error_that_no_call_has_returned) {
    CHECK_CHILD(exits_with_a_full_disk, 0, "4 bytes of a gort_writer unwritten: No space left");
}

static void write_for_ever(void *w) {
    for (;;) {
        put(w, "more\n");
    }
}

CHILD(exits_while_others_write) {
    gort_fd null = opened(gort_fd_adopt(open("/dev/null", O_WRONLY | O_CLOEXEC)));
    CHECK_EQ(gort_go(write_for_ever, gort_writer_new(null, 0)), 0);
    let_others_park();
    exit(0);
}

TEST_PLAIN(an_exit_does_not_wait_for_later_output) {
    CHECK_CHILD(exits_while_others_write, 0, "");
}

CHILD(forks_with_output_held) {
    sink.gate = int_chan(0);
    put(writer_to(&sink, 0), "the parent's");
    pid_t child = fork();
    if (child == 0) {
        exit(0);
    }
    CHECK_EQ(waitpid(child, NULL, 0), child);
    gort_chan_close(sink.gate);
}

TEST_PLAIN(the_child_of_a_fork_does_not_wait_for_its_parents_output, "native") {
    CHECK_STR(RUN_CHILD(forks_with_output_held).err, "");
}
