/* The CPUs that the process may use change while it runs.
 *
 * The cases that change a cgroup run only where TEST_CGROUP names the root of a version 2
 * hierarchy that they may spoil, which is for a virtual machine. */
#include "../preempt/spinning.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cpu_set_t all_cpus, one_cpu;

static void need_cpus(int count) {
    CHECK_EQ(sched_getaffinity(0, sizeof all_cpus, &all_cpus), 0);
    if (CPU_COUNT(&all_cpus) < count) {
        test_skip("too few CPUs");
    }
    CPU_SET((size_t)sched_getcpu(), &one_cpu);
}

/* Returns whether it was so of all. A thread that has ended meanwhile does not count. */
static bool each_thread(bool (*visit)(int id, const cpu_set_t *cpus), const cpu_set_t *cpus) {
    bool all = true;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks != NULL);
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        all &= entry->d_name[0] == '.' || visit((int)strtol(entry->d_name, NULL, 10), cpus);
    }
    closedir(tasks);
    return all;
}

static bool give(int id, const cpu_set_t *cpus) {
    return sched_setaffinity(id, sizeof *cpus, cpus) == 0;
}

static bool has(int id, const cpu_set_t *cpus) {
    cpu_set_t its;
    return sched_getaffinity(id, sizeof its, &its) != 0 || CPU_EQUAL(&its, cpus);
}

/* As taskset -a does. */
static void move_to(const cpu_set_t *cpus) {
    WAIT_UNTIL(each_thread(has, cpus) || (each_thread(give, cpus), false));
}

static void preempt_often(void) {
    struct spinners spinners;
    uint64_t before = stats_now().preemptions;
    spinners_start(&spinners, spin_without_calls);
    WAIT_UNTIL(stats_now().preemptions > before + 20);
    spinners_stop(&spinners);
}

TEST_PLAIN(the_count_follows_the_cpus_busy_or_idle, "GORT_DEBUG=slice=200us") {
    need_cpus(2);
    int usual = gort_maxprocs();
    struct spinners spinners;
    spinners_start(&spinners, spin_without_calls);
    move_to(&one_cpu);
    WAIT_UNTIL(gort_maxprocs() == 1);
    spinners_stop(&spinners);
    move_to(&all_cpus);
    WAIT_UNTIL(gort_maxprocs() == usual);
    preempt_often();
    WAIT_UNTIL(each_thread(has, &all_cpus));
}

static void check_count_stays(int count) {
    need_cpus(1);
    move_to(&one_cpu);
    for (int i = 0; i < 12; i++) { /* past the first look */
        gort_sleep(100 * GORT_MILLISECOND);
        CHECK_EQ(gort_maxprocs(), count);
    }
}

CHILD(keep_three) {
    check_count_stays(3);
}

TEST(a_count_that_was_chosen_stays, "heavy") {
    CHECK_GT(gort_set_maxprocs(5), 0);
    check_count_stays(5);
    CHECK_EQ(RUN_CHILD(keep_three, "GORT_MAXPROCS=3").status, 0);
}

static void spin_within_one_cpu(const atomic_bool *stop) {
    while (!*stop) {
        CHECK(has(0, &one_cpu));
    }
}

static void spin_pinned(const atomic_bool *stop) {
    gort_lock_thread();
    CHECK(give(0, &one_cpu));
    spin_within_one_cpu(stop);
}

static void check_stays_pinned(spin_fn spin) {
    struct spinners spinners;
    spinners_start(&spinners, spin);
    WAIT_UNTIL(stats_now().preemptions > 20);
    spinners_stop(&spinners);
}

TEST_PLAIN(preemption_keeps_a_narrow_mask, "GORT_DEBUG=slice=200us") {
    need_cpus(2);
    move_to(&one_cpu);
    check_stays_pinned(spin_within_one_cpu);
}

TEST_PLAIN(preemption_keeps_a_goroutines_own_mask, "GORT_DEBUG=slice=200us") {
    need_cpus(2);
    check_stays_pinned(spin_pinned);
}

static void put(const char *file, const char *text) {
    int fd = open(file, O_WRONLY);
    CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

static void enter_new_cgroup(int cpus) {
    const char *root = getenv("TEST_CGROUP");
    if (!root) {
        test_skip("TEST_CGROUP is not set");
    }
    need_cpus(cpus);
    char name[] = "gort-XXXXXX";
    CHECK_EQ(chdir(root), 0);
    put("cgroup.subtree_control", "+cpu +cpuset");
    CHECK(mkdtemp(name) != NULL);
    CHECK_EQ(chdir(name), 0);
    put("cgroup.procs", "0");
}

/* From Linux 6.2 the kernel remembers a mask that a thread has set, as a preemption does. That must
 * not keep the thread off CPUs that are added later. */
TEST_PLAIN(every_thread_follows_a_cpuset_that_grows, "GORT_DEBUG=slice=200us") {
    enter_new_cgroup(2);
    put("cpuset.cpus", "0");
    CHECK_EQ(gort_maxprocs(), 1);
    preempt_often();
    put("cpuset.cpus", "0-1");
    CHECK_EQ(sched_getaffinity(0, sizeof all_cpus, &all_cpus), 0);
    CHECK_EQ(CPU_COUNT(&all_cpus), 2);
    WAIT_UNTIL(each_thread(has, &all_cpus));
    WAIT_UNTIL(gort_maxprocs() == 2);
}

TEST_PLAIN(the_count_follows_the_quota) {
    enter_new_cgroup(3);
    put("cpu.max", "200000 100000");
    preempt_often();
    CHECK_EQ(gort_maxprocs(), 2);
    put("cpu.max", "300000 100000");
    WAIT_UNTIL(gort_maxprocs() == 3);
    put("cpu.max", "50000 100000");
    WAIT_UNTIL(gort_maxprocs() == 2);
}
