/* Two plug-ins each bring a gort. The first must keep its preemption, and if it is unloaded first,
 * the second must not restore a handler in unmapped code. */
#include "copy.h"
#include "test.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

static void *plugins[2];
static const struct copy *copies[2];

static void load_both(void) {
    for (int i = 0; i < 2; i++) {
        plugins[i] = dlopen(i == 0 ? FIRST_PATH : SECOND_PATH, RTLD_NOW);
        if (plugins[i] == NULL) {
            FAIL("%s", dlerror());
        }
        copies[i] = dlsym(plugins[i], "copy");
        copies[i]->check_preemption();
    }
}

static void unload(int i) {
    copies[i]->stop();
    CHECK_EQ(dlclose(plugins[i]), 0);
}

CHILD_PLAIN(use_both) {
    load_both();
    for (int i = 0; i < 2; i++) {
        copies[i]->check_preemption();
        copies[i]->check_stopping_the_world();
    }
}

TEST_PLAIN(both_are_preempted_and_neither_complains, "procs=1,2") {
    struct test_child child = RUN_CHILD(use_both);
    CHECK_EQ(child.status, 0);
    CHECK_STR(child.err, "");
}

static volatile sig_atomic_t host_signals;

static void count_signal(int signo) {
    (void)signo;
    host_signals++;
}

static void read_handlers(void (*handlers[NSIG])(int)) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action); /* fails for the signals that libc keeps for itself */
        handlers[number] = action.sa_handler;
    }
}

static void check_host_gets(int signo) {
    int before = host_signals;
    CHECK_EQ(raise(signo), 0);
    CHECK_EQ(host_signals, before + 1);
}

/* Some handlers are installed in the order of loading, and some in the reverse. */
static void check_unloading(int first) {
    static const int shared[] = {SIGURG, SIGSEGV, SIGQUIT, SIGVTALRM, SIGCHLD};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        CHECK_EQ(sigaction(shared[i], &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
    }
    void (*before[NSIG])(int);
    void (*after[NSIG])(int);
    read_handlers(before);
    load_both();
    for (int i = 1; i >= 0; i--) {
        copies[i]->report_crashes();
        copies[i]->check_stopping_the_world();
        copies[i]->subscribe(SIGCHLD);
    }

    copies[first]->unsubscribe();
    unload(first);
    for (size_t i = 0; shared[i] != SIGCHLD; i++) {
        check_host_gets(shared[i]);
    }
    const struct copy *other = copies[!first];
    other->check_preemption();
    CHECK_EQ(kill(getpid(), SIGCHLD), 0);
    other->await_signal();
    other->unsubscribe();
    unload(!first);

    read_handlers(after);
    for (int number = 1; number < NSIG; number++) {
        CHECK(after[number] == before[number]);
    }
}

TEST_PLAIN(they_unload_in_the_order_of_loading, "procs=2") {
    check_unloading(0);
}

TEST_PLAIN(they_unload_in_the_reverse_order, "procs=2") {
    check_unloading(1);
}

CHILD_PLAIN(overflow_in_the_first) {
    load_both();
    copies[0]->overflow();
}

CHILD_PLAIN(crash_in_the_second) {
    load_both();
    copies[1]->report_crashes();
    copies[1]->crash();
}

TEST_PLAIN(each_reports_its_own_faults, "procs=1") {
    CHECK_CHILD(overflow_in_the_first, 2, "stack overflow");
    CHECK_CHILD(crash_in_the_second, 128 + SIGSEGV, "goroutine");
}
