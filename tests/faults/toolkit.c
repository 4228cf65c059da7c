/* Whichever allocation fails, the toolkit says so, and loses no byte, block or child. */
#include "../toolkit/children.h"
#include "inject.h"

enum { TEXT_SIZE = 100000 }; /* more than a pipe holds, so that every buffer grows */
static char text[TEXT_SIZE];

/* Each fault has a process of its own. */
static void suffer(void (*use)(void)) {
    memset(text, 'x', sizeof text);
    long allocations = live_allocations(), n = strtol(getenv("FAULT"), NULL, 10);
    close_pair(pipe_pair()); /* starts the runtime */
    inject(CALL_ALLOCATE, ENOMEM, n, n);
    use();
    inject_end();
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(live_allocations(), allocations);
    printf("%s\n", injected_kinds() ? "injected" : "not reached");
}

static void fail_each_allocation(const char *name) {
    int n = 0;
    struct test_child child;
    do {
        char fault[32];
        snprintf(fault, sizeof fault, "FAULT=%d", ++n);
        child = test_run_child(name, fault, (char *)NULL);
        CHECK_EQ(child.status, 0);
    } while (strcmp(child.out, "injected\n") == 0);
    CHECK_GT(n, 8);
}

static void run_cat(void) {
    int descriptors = count_pipes_and_pidfds();
    gort_command command = {.argv = ARGV("cat"), .input = text, .input_size = sizeof text};
    gort_output output;
    int error = gort_run(&command, &output, GORT_FOREVER);
    CHECK(error == -ENOMEM || (error == 0 && output.out_size == sizeof text));
    CHECK(!output.out || memcmp(output.out, text, output.out_size) == 0);
    gort_output_free(&output);
    check_no_children();
    CHECK_EQ(count_pipes_and_pidfds(), descriptors);
}

CHILD_PLAIN(cat) {
    suffer(run_cat);
}

TEST_PLAIN(running_a_program_without_memory, "procs=2") {
    fail_each_allocation("cat");
}

static ssize_t read_text(void *sent, void *buf, size_t size, gort_time deadline) {
    size_t *at = sent;
    (void)deadline;
    size = size < sizeof text - *at ? size : sizeof text - *at;
    memcpy(buf, text + *at, size);
    *at += size;
    return (ssize_t)size;
}

static void read_a_long_line(void) {
    gort_sema_free(gort_sema_new(1));
    size_t sent = 0;
    gort_reader *r = gort_reader_new_with(read_text, &sent, sizeof text);
    if (r) {
        const char *line;
        ssize_t got = gort_reader_until(r, '\n', &line, GORT_FOREVER);
        if (got == -ENOMEM) {
            got = gort_reader_until(r, '\n', &line, GORT_FOREVER);
        }
        CHECK(got == sizeof text && memcmp(line, text, sizeof text) == 0);
        gort_reader_free(r);
    }
}

CHILD_PLAIN(long_line) {
    suffer(read_a_long_line);
}

TEST_PLAIN(reading_a_line_without_memory, "procs=2") {
    fail_each_allocation("long_line");
}

/* A write that is refused has taken nothing, so it can be made again. */
static void send_text(gort_fd conn, gort_ctx *draining, void *unused) {
    (void)draining, (void)unused;
    gort_writer *w = gort_writer_new(conn, sizeof text);
    w = w ? w : gort_writer_new(conn, sizeof text);
    const size_t sizes[] = {100, 900, 9000, 70000, 20000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int error = gort_writer_write(w, text, sizes[i], GORT_FOREVER);
        CHECK_EQ(error == -ENOMEM ? gort_writer_write(w, text, sizes[i], GORT_FOREVER) : error, 0);
    }
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
}

static void serve_text(void) {
    inject_pause(true);
    struct listener listener = listen_on_loopback();
    gort_fd client = opened(gort_dial("tcp", listener.address, GORT_FOREVER));
    inject_pause(false);
    gort_server *server;
    int error = gort_server_start(&server, listener.fd, 1, NULL, send_text, NULL);
    CHECK(error == 0 || error == -ENOMEM);
    if (!error) {
        static char got[sizeof text];
        read_exactly(client, got, sizeof got);
        CHECK(memcmp(got, text, sizeof text) == 0);
        CHECK_EQ(read_byte(client, GORT_FOREVER), 0);
    }
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
    CHECK_EQ(gort_close(client), 0);
}

CHILD_PLAIN(text_server) {
    suffer(serve_text);
}

TEST_PLAIN(serving_through_a_writer_without_memory, "procs=2") {
    fail_each_allocation("text_server");
}
