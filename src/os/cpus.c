/* cpus.c: the affinity mask and the cgroup CPU quota.
 *
 * /proc/self/cgroup names the process's group within a hierarchy, and /proc/self/mountinfo says
 * which part of that hierarchy is mounted where. The group and each parent up to the mount point
 * may have a quota, and the kernel enforces them all, so the smallest counts. */
#include "os/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/call.h"
#include "os/fd.h"
#include "os/procfs.h"

enum {
    /* A quota limits time, not parallelism, and a second P hides many stalls. Go's floor too. */
    QUOTA_FLOOR = 2,
    /* The largest NR_CPUS that a kernel can be configured with. */
    MAX_KERNEL_CPUS = 8192,
    /* A longer path is ignored. This keeps the search within any thread's stack. */
    PATH_CAPACITY = 1024,
    NO_QUOTA = INT_MAX,
};

/* ---- Paths and files ---- */

struct path {
    char text[PATH_CAPACITY];
    size_t length;
};

static bool path_append(struct path *path, const char *more) {
    size_t extra = strlen(more);
    if (extra >= sizeof path->text - path->length)
        return false;
    memcpy(path->text + path->length, more, extra + 1);
    path->length += extra;
    return true;
}

static bool path_set(struct path *path, const char *text) {
    path->length = 0;
    return path_append(path, text);
}

static void path_cut(struct path *path, size_t length) {
    path->length = length;
    path->text[length] = '\0';
}

/* Whether a file that may well be there could not be opened, since this was last cleared. */
static bool was_hindered;

/* `name` begins with a slash. The directory's path is as it was afterwards. */
static int open_in(struct path *directory, const char *name) {
    size_t length = directory->length;
    int fd = path_append(directory, name)
                 ? gort__os_fd_lift(open(directory->text, O_RDONLY | O_CLOEXEC))
                 : -1;
    was_hindered |= fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM);
    path_cut(directory, length);
    return fd;
}

typedef void (*line_fn)(char *line, void *arg);

static void for_each_line(const char *root, const char *name, line_fn visit, void *arg) {
    struct path directory;
    if (path_set(&directory, root))
        gort__os_each_line(open_in(&directory, name), visit, arg);
}

/* ---- The quota of one group ---- */

/* Reads the first `n` numbers of a file. Those that are missing, like "max", come out as 0. */
static void read_numbers(struct path *directory, const char *name, long long *numbers, size_t n) {
    char text[64] = "";
    int fd = open_in(directory, name);
    if (fd >= 0) {
        ssize_t count = read(fd, text, sizeof text - 1);
        text[count > 0 ? count : 0] = '\0';
        close(fd);
    }
    char *rest = text;
    for (size_t i = 0; i < n; i++)
        numbers[i] = strtoll(rest, &rest, 10);
}

static int quota_of_group(struct path *directory, int version) {
    long long numbers[2];
    if (version == 2) {
        read_numbers(directory, "/cpu.max", numbers, 2);
    } else {
        read_numbers(directory, "/cpu.cfs_quota_us", &numbers[0], 1);
        read_numbers(directory, "/cpu.cfs_period_us", &numbers[1], 1);
    }
    long long quota = numbers[0];
    long long period = numbers[1];
    if (quota <= 0 || period <= 0)
        return NO_QUOTA;
    long long cpus = (quota - 1) / period + 1;
    return cpus < NO_QUOTA ? (int)cpus : NO_QUOTA;
}

/* ---- Finding the groups ---- */

struct search {
    const char *root;
    int version;       /* of the hierarchy that has the cpu controller; 0 until one is found */
    struct path group; /* the process's place in it */
    int quota;         /* the tightest so far, in whole CPUs */
    /* The group's directory under the mount that says most, and the length of the mount's own. */
    struct path directory;
    size_t top_length;
};

/* The last that succeeded. A host may have thousands of mounts, so they are read only once. */
static struct search known;

/* Cuts the next field off `*rest`. After the last, every field is empty. */
static const char *next_field(char **rest, const char *separator) {
    const char *field = strsep(rest, separator);
    return field ? field : "";
}

static bool lists_cpu_controller(const char *list) {
    for (;; list++) {
        size_t length = strcspn(list, ",");
        if (length == 3 && memcmp(list, "cpu", 3) == 0)
            return true;
        list += length;
        if (*list == '\0')
            return false;
    }
}

/* A line is "ID:CONTROLLERS:GROUP". A controller that is bound to version 1 is absent from version
 * 2, whose line is "0::GROUP". */
static void note_membership(char *line, void *arg) {
    struct search *search = arg;
    const char *id = next_field(&line, ":");
    const char *controllers = next_field(&line, ":");
    if (!line || line[0] != '/')
        return;
    if (lists_cpu_controller(controllers))
        search->version = path_set(&search->group, line) ? 1 : 0;
    else if (search->version == 0 && strcmp(id, "0") == 0)
        search->version = path_set(&search->group, line) ? 2 : 0;
}

/* mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits. */
static const char *next_path_field(char **rest) {
    char *field = strsep(rest, " ");
    if (!field)
        return "";
    char *out = field;
    for (const char *in = field; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return field;
}

/* Returns the rest of `group` below `top`, as "" or "/a/b", or NULL if it lies elsewhere. A group
 * outside the cgroup namespace is written with "/..". */
static const char *path_below(const char *top, const char *group) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, length) != 0)
        return NULL;
    const char *below = group + length;
    if (strcmp(below, "") == 0 || strcmp(below, "/") == 0)
        return "";
    bool outside = strcmp(below, "/..") == 0 || strncmp(below, "/../", 4) == 0;
    return below[0] == '/' && !outside ? below : NULL;
}

static int tightest_quota(struct path directory, size_t top_length, int version) {
    for (int tightest = NO_QUOTA;;) {
        int quota = quota_of_group(&directory, version);
        if (quota < tightest)
            tightest = quota;
        const char *slash = strrchr(directory.text + top_length, '/');
        if (!slash)
            return tightest;
        path_cut(&directory, (size_t)(slash - directory.text));
    }
}

static void note_quotas(struct search *search, const char *mount_point, const char *below) {
    struct path directory;
    if (!path_set(&directory, search->root) || !path_append(&directory, mount_point))
        return;
    size_t top_length = directory.length;
    if (!path_append(&directory, below))
        return;
    int quota = tightest_quota(directory, top_length, search->version);
    bool shows_as_many = strlen(below) >= search->directory.length - search->top_length;
    if (quota < search->quota || (quota == search->quota && shows_as_many)) {
        search->quota = quota;
        search->directory = directory;
        search->top_length = top_length;
    }
}

/* A line is "ID PARENT DEVICE TOP MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS". Every
 * matching mount is tried, since one may hide another or show fewer parents. */
static void note_mount(char *line, void *arg) {
    struct search *search = arg;
    char *tail = strstr(line, " - ");
    if (!tail)
        return;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = next_field(&tail, " ");
    next_field(&tail, " ");
    const char *options = next_field(&tail, " ");
    bool ours = search->version == 2 ? strcmp(type, "cgroup2") == 0
                                     : strcmp(type, "cgroup") == 0 && lists_cpu_controller(options);
    if (!ours)
        return;

    for (int skipped = 0; skipped < 3; skipped++)
        next_field(&line, " ");
    const char *top = next_path_field(&line);
    const char *mount_point = next_path_field(&line);
    const char *below = path_below(top, search->group.text);
    if (below && mount_point[0] == '/')
        note_quotas(search, mount_point, below);
}

static void update_known(const char *root) {
    struct search search = {.root = root, .quota = NO_QUOTA};
    was_hindered = false;
    for_each_line(root, "/proc/self/cgroup", note_membership, &search);
    if (search.version == 0)
        return;
    if (search.version != known.version || strcmp(search.group.text, known.group.text) != 0) {
        for_each_line(root, "/proc/self/mountinfo", note_mount, &search);
    } else {
        search = known;
        if (known.directory.length > 0)
            search.quota = tightest_quota(known.directory, known.top_length, known.version);
    }
    if (!was_hindered)
        known = search;
}

int gort__os_cpus_still_within_quota(const char *root, int cpus) {
    if (cpus <= QUOTA_FLOOR)
        return cpus;
    int callers_errno = errno; /* missing files are normal here */
    update_known(root);
    errno = callers_errno;
    int allowed = known.quota > QUOTA_FLOOR ? known.quota : QUOTA_FLOOR;
    return allowed < cpus ? allowed : cpus;
}

int gort__os_cpus_within_quota(const char *root, int cpus) {
    known = (struct search){.quota = NO_QUOTA};
    return gort__os_cpus_still_within_quota(root, cpus);
}

/* Returns 0 if the mask cannot be read. */
static int cpus_of(int thread_id) {
    cpu_set_t mask[MAX_KERNEL_CPUS / (CHAR_BIT * sizeof(cpu_set_t))];
    return GORT_OS_CALL(sched_getaffinity(thread_id, sizeof mask, mask)) == 0
               ? CPU_COUNT_S(sizeof mask, mask)
               : 0;
}

int gort__os_cpu_count(const char *root) {
    long cpus = cpus_of(getpid());
    if (cpus == 0)
        cpus = GORT_OS_CALL(sysconf(_SC_NPROCESSORS_ONLN));
    return gort__os_cpus_within_quota(root, cpus > 0 ? (int)cpus : 1);
}

int gort__os_cpu_recount(const char *root) {
    return gort__os_cpus_still_within_quota(root, cpus_of(0));
}
