/* process.c: asks the kernel what this process holds. */
#include "test.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { KIB = 1024, NS_PER_SECOND = 1000000000 };

static FILE *open_or_fail(const char *path) {
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        FAIL("cannot open %s", path);
    }
    return file;
}

static int64_t status_field(const char *label) {
    FILE *status = open_or_fail("/proc/self/status");
    char line[256];
    while (fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, label, strlen(label)) == 0) {
            CHECK_EQ(fclose(status), 0);
            return strtoll(line + strlen(label), NULL, 10);
        }
    }
    FAIL("no %s in /proc/self/status", label);
}

int64_t test_thread_count(void) {
    return status_field("Threads:");
}

int64_t test_resident_bytes(void) {
    return status_field("VmRSS:") * KIB;
}

int64_t test_page_table_bytes(void) {
    return status_field("VmPTE:") * KIB;
}

int64_t test_address_space_bytes(void) {
    return status_field("VmSize:") * KIB;
}

int64_t test_mapping_count(void) {
    FILE *maps = open_or_fail("/proc/self/maps");
    int64_t lines = 0;
    for (int c = getc(maps); c != EOF; c = getc(maps)) {
        lines += c == '\n';
    }
    CHECK_EQ(fclose(maps), 0);
    return lines;
}

/* The monitor opens files in /proc and /sys for a moment. One that stays for a second counts. */
static bool stays_open(DIR *directory, const char *name) {
    for (int naps = 0; naps < 1000; naps++) {
        char target[sizeof "/proc/"] = "";
        if (readlinkat(dirfd(directory), name, target, sizeof target - 1) < 0) {
            return errno != ENOENT;
        }
        if (strcmp(target, "/proc/") != 0 && strncmp(target, "/sys/", strlen("/sys/")) != 0) {
            break;
        }
        usleep(1000);
    }
    return true;
}

int64_t test_descriptor_count(void) {
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory != NULL);
    int64_t count = 0;
    for (struct dirent *entry = readdir(directory); entry != NULL; entry = readdir(directory)) {
        count += entry->d_name[0] != '.' && strtol(entry->d_name, NULL, 10) != dirfd(directory) &&
                 stays_open(directory, entry->d_name);
    }
    closedir(directory);
    return count;
}

int64_t test_context_switches(void) {
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

static int other_threads_running(void) {
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks != NULL);
    int count = 0;
    for (struct dirent *task = readdir(tasks); task != NULL; task = readdir(tasks)) {
        long id = strtol(task->d_name, NULL, 10);
        char line[256];
        snprintf(line, sizeof line, "/proc/self/task/%ld/status", id);
        FILE *status = id == test_thread_id() ? NULL : fopen(line, "re"); /* it may have ended */
        if (status != NULL) {
            while (fgets(line, sizeof line, status) != NULL) {
                count += strncmp(line, "State:\tR", 8) == 0;
            }
            CHECK_EQ(fclose(status), 0);
        }
    }
    closedir(tasks);
    return count;
}

/* A thread that spins is seen running, and one that polls is seen going to sleep. */
bool test_others_rest_for(int milliseconds) {
    enum { FEW_SWITCHES = 5, NS_PER_MS = 1000000 };
    int64_t switches = test_context_switches();
    int running = other_threads_running();
    struct timespec nap = {milliseconds / 1000, (long)(milliseconds % 1000) * NS_PER_MS};
    CHECK_EQ(nanosleep(&nap, NULL), 0);
    running += other_threads_running();
    return running == 0 && test_context_switches() - switches <= FEW_SWITCHES;
}

int64_t test_thread_id(void) {
    return syscall(SYS_gettid);
}

int64_t test_thread_cpu_ns(void) {
    struct timespec used;
    CHECK_EQ(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used), 0);
    return (int64_t)used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}
