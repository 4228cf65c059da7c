/* gort::writer and gort::server. */
#include "go.h"

#include <gort.hpp>

TEST(a_server_answers_through_a_writer_until_it_stops) {
    gort::fd listener = gort::listen("tcp", "127.0.0.1:0");
    gort_addr bound;
    char address[64];
    CHECK_EQ(gort_local_addr(listener.get(), &bound), 0);
    CHECK_GT(gort_addr_format(&bound, address, sizeof address), 0);
    gort::server server(
        std::move(listener),
        [farewell = std::string("bye\n")](const gort::fd &conn, const gort::context &draining) {
            gort::writer output(conn);
            CHECK_EQ(output.write("hello\n"), 0);
            gort::select(draining.on_done([] {}));
            CHECK_EQ(output.write(farewell), 0);
        });
    gort::fd client = gort::dial("tcp", address);
    gort::reader input(client);
    CHECK(input.until('\n') == "hello\n");
    CHECK_EQ(server.stop(), 0);
    CHECK(input.until('\n') == "bye\n");
    CHECK_EQ(server.stop(), 0);
}

TEST(failures_are_results_or_exceptions_as_elsewhere) {
    gort::fd none;
    gort::writer output(none, 4);
    CHECK_EQ(output.write("large"), -EMSGSIZE);
    CHECK_EQ(output.write("lost"), 0);
    CHECK_EQ(output.close(), -EBADF);
    CHECK_EQ(output.flush(), -EBADF);
    try {
        gort::server server(gort::listen("tcp", "nonsense"), [](const auto &, const auto &) {});
        FAIL("it started");
    } catch (const std::system_error &error) {
        CHECK_EQ(error.code().value(), EINVAL);
    }
}
