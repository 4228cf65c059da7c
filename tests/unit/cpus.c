/* The default P count, on trees that imitate /proc and /sys/fs/cgroup. */
#include "os/cpus.h"
#include "test.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define PROC_MOUNT "22 1 0:21 / /proc rw,nosuid shared:5 - proc proc rw\n"
#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw shared:4 master:1 - cgroup2 cgroup2 rw\n"

static char root[] = "cgroup-fixture-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void remove_fixture(void) {
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Writes a file of the fixture, making its directories first. */
static void put(const char *name, const char *text) {
    static bool root_exists;
    if (!root_exists) {
        CHECK(mkdtemp(root) != NULL);
        CHECK_EQ(atexit(remove_fixture), 0);
        root_exists = true;
    }
    char path[PATH_MAX];
    CHECK_LT(snprintf(path, sizeof path, "%s%s", root, name), sizeof path);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        CHECK(mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    CHECK(file != NULL);
    CHECK_GE(fputs(text, file), 0);
    CHECK_EQ(fclose(file), 0);
}

static void put_proc(const char *cgroup, const char *mountinfo) {
    put("/proc/self/cgroup", cgroup);
    put("/proc/self/mountinfo", mountinfo);
}

static int usable_of(int cpus) {
    return gort__os_cpus_within_quota(root, cpus);
}

static int usable_of_8_under(const char *cpu_max) {
    put_proc("0::/\n", PROC_MOUNT V2_MOUNT);
    put("/sys/fs/cgroup/cpu.max", cpu_max);
    return usable_of(8);
}

TEST_PLAIN(a_quota_is_rounded_up_and_never_below_two) {
    CHECK_EQ(usable_of_8_under("400000 100000\n"), 4);
    CHECK_EQ(usable_of_8_under("210000 100000\n"), 3);
    CHECK_EQ(usable_of_8_under("30000 10000\n"), 3);
    CHECK_EQ(usable_of_8_under("50000 100000\n"), 2);
    CHECK_EQ(usable_of(1), 1);
}

TEST_PLAIN(a_quota_never_raises_the_count) {
    CHECK_EQ(usable_of_8_under("max 100000\n"), 8);
    CHECK_EQ(usable_of_8_under("6400000 100000\n"), 8);
    CHECK_EQ(usable_of_8_under("99999999999999999999999 1\n"), 8);
}

TEST_PLAIN(a_malformed_quota_is_no_limit) {
    CHECK_EQ(usable_of_8_under(""), 8);
    CHECK_EQ(usable_of_8_under("400000\n"), 8);
    CHECK_EQ(usable_of_8_under("400000 0\n"), 8);
    CHECK_EQ(usable_of_8_under("-400000 100000\n"), 8);
    CHECK_EQ(usable_of_8_under("four cpus\n"), 8);
}

TEST_PLAIN(missing_or_malformed_proc_files_are_no_limit) {
    put("/sys/fs/cgroup/cpu.max", "300000 100000\n");
    CHECK_EQ(usable_of(8), 8);
    put("/proc/self/cgroup", "0::/\n");
    CHECK_EQ(usable_of(8), 8);
    put_proc("0::/\n", "\n - \n - cgroup2\n1 2 - cgroup2 a b\n1 2 3 /\\ \\04 - cgroup2 a b\n");
    CHECK_EQ(usable_of(8), 8);
    put_proc("\n0\n0:\n0::\n:::\n", V2_MOUNT);
    CHECK_EQ(usable_of(8), 8);
}

TEST_PLAIN(the_tightest_parent_counts) {
    put_proc("0::/pods/pod1/app\n", PROC_MOUNT V2_MOUNT);
    put("/sys/fs/cgroup/pods/pod1/app/cpu.max", "600000 100000\n");
    put("/sys/fs/cgroup/pods/pod2/cpu.max", "100000 100000\n");
    put("/sys/fs/cpu.max", "100000 100000\n");
    CHECK_EQ(usable_of(8), 6);
    put("/sys/fs/cgroup/pods/cpu.max", "500000 100000\n");
    CHECK_EQ(usable_of(8), 5);
    put("/sys/fs/cgroup/cpu.max", "400000 100000\n");
    CHECK_EQ(usable_of(8), 4);
    put("/sys/fs/cgroup/pods/pod1/app/cpu.max", "300000 100000\n");
    CHECK_EQ(usable_of(8), 3);
}

TEST_PLAIN(version_1_is_used_when_it_has_the_cpu_controller) {
    put_proc("5:cpuset:/other\n4:cpuacct,cpu:/jobs/a\n1:name=systemd:/other\n0::/other\n",
             V2_MOUNT "31 24 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                      "32 24 0:28 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
    put("/sys/fs/cgroup/other/cpu.max", "200000 100000\n");
    put("/cg/cpuset/jobs/cpu.cfs_quota_us", "200000\n");
    put("/cg/cpuset/jobs/cpu.cfs_period_us", "100000\n");
    put("/cg/cpu/jobs/a/cpu.cfs_quota_us", "-1\n");
    put("/cg/cpu/jobs/a/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(usable_of(8), 8);
    put("/cg/cpu/jobs/cpu.cfs_quota_us", "225000\n");
    put("/cg/cpu/jobs/cpu.cfs_period_us", "50000\n");
    CHECK_EQ(usable_of(8), 5);
}

TEST_PLAIN(version_2_is_used_beside_other_version_1_controllers) {
    put_proc("3:cpuacct:/x\n2:cpuset:/x\n0::/app\n", V2_MOUNT);
    put("/sys/fs/cgroup/app/cpu.max", "300000 100000\n");
    CHECK_EQ(usable_of(8), 3);
}

TEST_PLAIN(a_container_may_mount_only_its_own_group) {
    put_proc("0::/docker/abc/inner\n", "30 24 0:26 /docker/ab /wrong ro - cgroup2 none rw\n"
                                       "31 24 0:26 /docker/abc /cg ro - cgroup2 none rw\n");
    put("/wrong/cpu.max", "200000 100000\n");
    put("/wrongc/inner/cpu.max", "200000 100000\n");
    put("/cg/cpu.max", "500000 100000\n");
    CHECK_EQ(usable_of(8), 5);
    put("/cg/inner/cpu.max", "400000 100000\n");
    CHECK_EQ(usable_of(8), 4);
}

TEST_PLAIN(a_group_outside_the_namespace_is_not_under_its_quota) {
    put_proc("0::/../elsewhere\n", V2_MOUNT);
    put("/sys/fs/cgroup/cpu.max", "300000 100000\n");
    CHECK_EQ(usable_of(8), 8);
}

TEST_PLAIN(names_may_hold_spaces_and_colons) {
    put_proc("0::/a b/c:d - e\n", "30 24 0:26 /a\\040b /my\\040cg rw - cgroup2 none rw\n");
    put("/my cg/c:d - e/cpu.max", "300000 100000\n");
    CHECK_EQ(usable_of(8), 3);
}

TEST_PLAIN(a_long_line_does_not_hide_the_next) {
    static char mountinfo[20000];
    put("/sys/fs/cgroup/cpu.max", "300000 100000\n");
    for (size_t length = 4000; length < 13000; length += 47) {
        memset(mountinfo, 'x', length);
        memcpy(mountinfo + length, "\n" V2_MOUNT, sizeof "\n" V2_MOUNT);
        put_proc("0::/\n", mountinfo);
        CHECK_EQ(usable_of(8), 3);
    }
}

TEST_PLAIN(a_path_that_is_too_long_is_no_limit) {
    static char cgroup[2000];
    put("/sys/fs/cgroup/cpu.max", "max 100000\n");
    for (int digits = 950; digits < 1050; digits++) {
        CHECK_GT(snprintf(cgroup, sizeof cgroup, "0::/%0*d\n", digits, 0), 0);
        put_proc(cgroup, V2_MOUNT);
        CHECK_EQ(usable_of(8), 8);
    }
}

TEST_PLAIN(a_later_look_sees_a_new_quota_and_a_new_group) {
    put_proc("0::/a/b\n", V2_MOUNT);
    CHECK_EQ(usable_of(8), 8);
    put("/proc/self/mountinfo", ""); /* which is not read again for the same group */
    put("/sys/fs/cgroup/a/cpu.max", "300000 100000\n");
    CHECK_EQ(gort__os_cpus_still_within_quota(root, 8), 3);
    put("/sys/fs/cgroup/a/cpu.max", "max 100000\n");
    CHECK_EQ(gort__os_cpus_still_within_quota(root, 8), 8);
    put_proc("0::/c\n", V2_MOUNT);
    put("/sys/fs/cgroup/c/cpu.max", "500000 100000\n");
    CHECK_EQ(gort__os_cpus_still_within_quota(root, 8), 5);
}

TEST_PLAIN(a_quota_that_is_out_of_reach_still_stands) {
    put_proc("0::/\n", V2_MOUNT);
    put("/sys/fs/cgroup/cpu.max", "300000 100000\n");
    CHECK_EQ(usable_of(8), 3);
    CHECK_EQ(gort__os_cpus_still_within_quota("/a-chroot-without-proc", 8), 3);

    struct rlimit usual;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    int count = gort__os_cpus_still_within_quota(root, 8);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    CHECK_EQ(count, 3);
}

TEST_PLAIN(the_count_follows_the_affinity_mask) {
    put_proc("0::/\n", V2_MOUNT);
    cpu_set_t mask;
    CHECK_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
    CHECK_EQ(gort__os_cpu_count(root), CPU_COUNT(&mask));

    CPU_ZERO(&mask);
    CPU_SET((size_t)sched_getcpu(), &mask);
    CHECK_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    CHECK_EQ(gort__os_cpu_count(root), 1);
    CHECK_EQ(gort__os_cpu_count(""), 1);
}
