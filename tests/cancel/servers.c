#include "servers.h"

#include "cancel.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

/* PostgreSQL refuses to run as root. */
static pid_t launch(const char *directory, const char *const *argv) {
    bool is_root = geteuid() == 0;
    CHECK(!is_root || chown(directory, NOBODY, NOBODY) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        if (chdir(directory) == 0 && (!is_root || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0))) {
            prctl(PR_SET_PDEATHSIG, SIGINT, 0, 0, 0);
            execvp(argv[0], (char *const *)argv);
        }
        _exit(127);
    }
    CHECK_GT(pid, 0);
    return pid;
}

static void await_success(pid_t pid) {
    int status;
    CHECK_EQ(waitpid(pid, &status, 0), pid);
    CHECK_EQ(status, 0);
}

static struct server prepare(void) {
    gort_lock_thread();
    struct server server = {.directory = "/tmp/gort-server-XXXXXX"};
    CHECK(mkdtemp(server.directory) != NULL);
    return server;
}

static void choose_port(struct server *server, char text[8]) {
    close(silent_listener(&server->port));
    snprintf(text, 8, "%d", server->port);
}

static void await_port(const struct server *server) {
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", server->port);
    gort_fd fd;
    while ((fd = gort_dial("tcp", address, GORT_FOREVER)) < 0) {
        CHECK_EQ(waitpid(server->pid, NULL, WNOHANG), 0);
        gort_sleep(10 * GORT_MILLISECOND);
    }
    gort_close(fd);
}

struct server redis_start(void) {
    struct server server = prepare();
    char port[8];
    choose_port(&server, port);
    server.pid = launch(server.directory, (const char *[]){REDIS_SERVER, "--bind", "127.0.0.1",
                                                           "--port", port, "--save", "", NULL});
    await_port(&server);
    return server;
}

struct server postgres_start(void) {
    struct server server = prepare();
    await_success(
        launch(server.directory, (const char *[]){INITDB, "--no-sync", "--no-locale", "-A", "trust",
                                                  "-U", "test", "data", NULL}));
    char port[8];
    choose_port(&server, port);
    server.pid =
        launch(server.directory, (const char *[]){POSTGRES, "-D", "data", "-F", "-h", "127.0.0.1",
                                                  "-p", port, "-k", "", NULL});
    await_port(&server);
    return server;
}

void server_stop(const struct server *server) {
    CHECK_EQ(kill(server->pid, SIGINT), 0);
    await_success(server->pid);
    await_success(launch(server->directory, (const char *[]){"rm", "-r", server->directory, NULL}));
    gort_unlock_thread();
}
