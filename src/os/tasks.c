#include "os/tasks.h"

#include <stddef.h>
#include <string.h>

#include "os/call.h"
#include "os/clock.h"
#include "os/procfs.h"

#define TASKS "/proc/self/task/"

int gort__os_thread_id(void) {
    return (int)GORT_OS_SYSCALL(SYS_gettid);
}

/* The kernel's encoding of "the scheduler's clock of this one thread". */
clockid_t gort__os_thread_clock(int thread_id) {
    return (clockid_t)(~(unsigned)thread_id << 3 | 6);
}

int64_t gort__os_thread_cpu_time(int thread_id) {
    struct timespec used;
    long result = GORT_OS_CALL(clock_gettime(gort__os_thread_clock(thread_id), &used));
    return result < 0 ? result : gort__os_nanoseconds(used);
}

/* ---- One thread ---- */

int gort__os_thread_is_asleep(int thread_id) {
    struct os_stat stat;
    int error = gort__os_proc_stat(TASKS, thread_id, &stat);
    return error ? error : stat.state == 'S' || stat.state == 'D';
}

int gort__os_thread_sleeps_in(int thread_id, const char *const *words) {
    char name[64] = "";
    gort__os_proc_read(TASKS, thread_id, "wchan", name, sizeof name);
    if (strcmp(name, "0") == 0) {
        return -EAGAIN;
    }
    while (*words && !strstr(name, *words)) {
        words++;
    }
    return *words != NULL;
}

static uint64_t hexadecimal_at(const char *text) {
    uint64_t value = 0;
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++) {
        value = value * 16 + (uint64_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
    }
    return value;
}

/* The file is "running", "-1 SP PC", or "NUMBER", six arguments and "SP PC". */
int gort__os_task_call(int thread_id, struct os_task_call *call) {
    char line[256] = "";
    long result = gort__os_proc_read(TASKS, thread_id, "syscall", line, sizeof line);
    if (result < 0 || line[0] == 'r') {
        return result < 0 ? (int)result : -EAGAIN;
    }
    uintptr_t words[8] = {0};
    size_t count = line[0] == '-' ? 6 : 0;
    for (const char *next = line; count < 8 && (next = strchr(next, 'x'));) {
        words[count++] = hexadecimal_at(++next);
    }
    *call = (struct os_task_call){.number = line[0] == '-' ? -1 : (long)gort__os_number_at(line),
                                  .sp = words[6],
                                  .pc = words[7]};
    memcpy(call->arguments, words, sizeof call->arguments);
    return count == 8 ? 0 : -EIO;
}

struct mask_search {
    uint64_t *blocked;
    int result;
};

static void find_mask(char *line, void *arg) {
    static const char label[] = "SigBlk:\t";
    struct mask_search *search = arg;
    if (strncmp(line, label, sizeof label - 1) == 0) {
        *search->blocked = hexadecimal_at(line + sizeof label - 1);
        search->result = 0;
    }
}

int gort__os_task_signal_mask(int thread_id, uint64_t *blocked) {
    struct mask_search search = {blocked, -EIO};
    int error =
        gort__os_each_line(gort__os_proc_open(TASKS, thread_id, "status"), find_mask, &search);
    return error ? error : search.result;
}

/* ---- All of them ---- */

int gort__os_task_count(void) {
    struct os_stat stat;
    int error = gort__os_proc_stat("/proc/self/", 0, &stat);
    return error ? error : stat.thread_count - (stat.state == 'Z');
}

struct tour {
    void (*visit)(const struct os_task *task, void *arg);
    void *arg;
    int error;
};

static void visit_thread(int thread_id, int directory, void *arg) {
    (void)directory;
    struct tour *tour = arg;
    struct os_stat stat;
    if (tour->error == 0 && (tour->error = gort__os_proc_stat(TASKS, thread_id, &stat)) == 0 &&
        stat.state != 'Z') {
        tour->visit(&(struct os_task){thread_id, stat.state == 'S', stat.blocked_signals},
                    tour->arg);
    }
}

int gort__os_each_task(void (*visit)(const struct os_task *task, void *arg), void *arg) {
    struct tour tour = {visit, arg, 0};
    int error = gort__os_each_number(TASKS, visit_thread, &tour);
    return error ? error : tour.error;
}
