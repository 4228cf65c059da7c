#include "cancel.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool task_file_has(int64_t thread_id, const char *name, const char *part) {
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/%s", (int)thread_id, name);
    FILE *file = fopen(text, "re");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, part) != NULL;
}

static bool is_blocked(int64_t thread_id) {
    return task_file_has(thread_id, "stat", ") S ") && !task_file_has(thread_id, "wchan", "futex");
}

void await_blocked(int64_t thread_id) {
    while (!is_blocked(thread_id)) {
        usleep(200);
    }
}

struct victim {
    gort_fn fn;
    void *arg;
    gort_ctx *ctx;
    _Atomic int64_t thread_id;
};

static void *cancel_victim(void *arg) {
    struct victim *victim = arg;
    while (victim->thread_id == 0) {
        usleep(200);
    }
    await_blocked(victim->thread_id);
    gort_ctx_cancel(victim->ctx);
    return NULL;
}

static void run_victim(void *arg) {
    struct victim *victim = arg;
    victim->thread_id = test_thread_id();
    victim->fn(victim->arg);
}

void cancel_when_blocked(gort_fn fn, void *arg) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    struct victim victim = {fn, arg, gort_ctx_current(), 0};
    pthread_t canceller = thread_start(cancel_victim, &victim);
    CHECK_EQ(gort_call_cancellable(run_victim, &victim), -ECANCELED);
    thread_join(canceller);
}

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int silent_listener(int *port) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    CHECK_EQ(bind(fd, (struct sockaddr *)&address, size), 0);
    CHECK_EQ(listen(fd, 16), 0);
    CHECK_EQ(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

int connect_to(int port) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = loopback(port);
    CHECK_EQ(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}
