/* What needs a setting of the whole kernel changed. CTest lists none of it: vm.py runs it. */
#include "../stack/stacks.h"
#include "gate.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static gort_waitgroup wg;

static void read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(fd, text, size - 1);
    CHECK_GE(length, 0);
    text[length] = 0;
    CHECK_EQ(close(fd), 0);
}

static void change_setting(const char *path, const char *value) {
    char command_line[1024];
    read_text("/proc/cmdline", command_line, sizeof command_line);
    if (!strstr(command_line, "gort_throwaway_machine")) {
        FAIL("this case changes %s, so only tests/system/vm.py may run it", path);
    }
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    CHECK_EQ(write(fd, value, strlen(value)), strlen(value));
    CHECK_EQ(close(fd), 0);
}

/* The harness would call malloc, which is about to fail. */
static int64_t address_space(void) {
    char text[128];
    read_text("/proc/self/statm", text, sizeof text);
    return strtoll(text, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Its pages stay in use, or the sweep could give them back before a core is written. */
static void touch_and_wait(void *arg) {
    uint64_t words[8 * KIB / sizeof(uint64_t)];
    fill_words(words, COUNT_OF(words), gort_id());
    wait_at_gate(arg);
    check_words(words, COUNT_OF(words), gort_id());
    gort_waitgroup_done(&wg);
}

/* Returns how many fitted. */
static int park_up_to(int most) {
    gate = int_chan(0);
    started = 0;
    int count = 0;
    for (; count < most; count++) {
        gort_waitgroup_add(&wg, 1);
        int error = gort_go(touch_and_wait, NULL);
        if (error != 0) {
            CHECK_EQ(error, -ENOMEM);
            gort_waitgroup_done(&wg);
            break;
        }
    }
    WAIT_UNTIL(started == count);
    return count;
}

static void let_them_end(void) {
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}

static void *commit(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* Before Linux 6.12, a mapping over free stacks that is refused leaves a hole, which must not be
 * used. */
CHILD(strict_overcommit_leaves_no_holes, "GORT_DEBUG=slice=2ms") {
    enum { MOST_PIECES = 4096 };
    static void *pieces[MOST_PIECES];
    change_setting("/proc/sys/vm/overcommit_ratio", "30");
    change_setting("/proc/sys/vm/overcommit_memory", "2");
    int fitted = park_up_to(100000);
    CHECK_GT(fitted, 500);
    CHECK_LT(fitted, 100000);

    /* Lowering the limit is as if another process had taken what is given back, and more. */
    change_setting("/proc/sys/vm/overcommit_ratio", "20");
    int64_t peak = address_space();
    let_them_end();
    WAIT_UNTIL(peak - address_space() > fitted * (int64_t)(256 * KIB));
    int count = 0;
    while (count < MOST_PIECES && (pieces[count] = commit(MIB))) {
        count++;
    }
    CHECK_GT(count, 50);
    while (count > 50) {
        CHECK_EQ(munmap(pieces[--count], MIB), 0);
    }
    CHECK_LT(park_up_to(100000), fitted);
    let_them_end();

    change_setting("/proc/sys/vm/overcommit_ratio", "30");
    CHECK_GT(park_up_to(100000), fitted / 2);
    let_them_end();
}

static void crash_in_a_crowd(void (*crash)(void)) {
    int count = getenv("TOO_MANY") ? 5000 : 2000; /* vm.py allows 6,000 mappings */
    CHECK_EQ(park_up_to(count), count);
    if (getenv("DROP_PRIVILEGES")) {
        CHECK_EQ(setuid(65534), 0);
    }
    dprintf(STDOUT_FILENO, "%lld\n", (long long)test_resident_bytes());
    crash();
}

static void fault(void) {
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

CHILD(abort_under_gort_main) {
    crash_in_a_crowd(abort);
}

CHILD_PLAIN(fault_in_a_host) {
    crash_in_a_crowd(fault);
}

static void check_core(struct test_child child, int signo, size_t allowance) {
    CHECK_EQ(child.status, 128 + signo);
    struct stat core;
    CHECK_EQ(stat("/tmp/core", &core), 0);
    CHECK_EQ(unlink("/tmp/core"), 0);
    int64_t resident = strtoll(child.out, NULL, 10);
    dprintf(STDOUT_FILENO, "a core of %lld bytes\n", (long long)core.st_size);
    CHECK_GT(core.st_size, 2000 * (8 * KIB));
    CHECK_LT(core.st_size, resident + (int64_t)allowance);
}

CHILD_PLAIN(a_piped_core_is_about_the_size_of_what_is_in_use) {
    change_setting("/proc/sys/kernel/core_pattern", "|/bin/dd of=/tmp/core bs=65536");
    change_setting("/proc/sys/kernel/core_pipe_limit", "1"); /* waits for the reader to finish */
    check_core(RUN_CHILD(abort_under_gort_main), SIGABRT, 64 * MIB); /* its report reads symbols */
    check_core(RUN_CHILD(fault_in_a_host), SIGSEGV, 12 * MIB);
    check_core(RUN_CHILD(fault_in_a_host, "TOO_MANY=1"), SIGSEGV, 32 * MIB);
    change_setting("/proc/sys/fs/suid_dumpable", "2");
    check_core(RUN_CHILD(fault_in_a_host, "DROP_PRIVILEGES=1"), SIGSEGV, 64 * MIB);
    change_setting("/proc/sys/kernel/core_pattern", "core");
}
