/* main.c: with no arguments, lists the workloads. With NAME and PS, runs one until the machine ends
 * the process. SCALE_longer in the environment multiplies the model's window. */
#include <string.h>

#include "workloads.h"

struct setting the;

static const struct workload *const lists[] = {
    check_workloads,  scheduling_workloads, context_workloads, sleeping_workloads,
    socket_workloads, sharing_workloads,    task_workloads,
};

enum { LIST_COUNT = sizeof lists / sizeof *lists };

static void print_list(void) {
    static const char *const words[] = {"shares", "scales", "perfect", "slowed", "collapses"};
    for (int i = 0; i < LIST_COUNT; i++) {
        for (const struct workload *w = lists[i]; w->name; w++) {
            printf("%s\t%s\t%s\n", w->name, words[w->expectation], w->about);
        }
    }
}

static const struct workload *find(const char *name) {
    for (int i = 0; i < LIST_COUNT; i++) {
        for (const struct workload *w = lists[i]; w->name; w++) {
            if (strcmp(w->name, name) == 0) {
                return w;
            }
        }
    }
    return NULL;
}

static void keep_busy(void *until) {
    while (gort_now().ns < (int64_t)until) {
        machine_work(100 * US);
    }
}

static void give_every_p_a_thread(void) {
    gort_waitgroup busy = {0};
    gort_time until = gort_after(4 * MS + 100 * US * the.procs);
    for (int i = 0; i < the.procs; i++) {
        MUST(gort_waitgroup_go(&busy, keep_busy, (void *)until.ns) == 0);
    }
    gort_waitgroup_wait(&busy);
}

static int run(int argc, char **argv) {
    (void)argc;
    const struct workload *workload = find(argv[1]);
    const char *longer = getenv("SCALE_longer");
    int times = longer ? atoi(longer) : 1;
    the.procs = gort_maxprocs();
    MUST(the.procs == atoi(argv[2]) && the.procs <= MOST_PROCS && times > 0);
    the.root = gort_ctx_new(NULL, GORT_FOREVER);
    give_every_p_a_thread();
    workload->start();
    machine_measure(MS * workload->window_ms * times);
    gort_sleep(20 * GORT_SECOND);
    fputs("the window did not end within 20 s\n", stderr);
    return 1;
}

int main(int argc, char **argv) {
    if (argc == 1) {
        print_list();
        return 0;
    }
    if (argc != 3 || !find(argv[1])) {
        fprintf(stderr, "usage: %s [NAME PS]; with no arguments it lists the names\n", argv[0]);
        return 2;
    }
    setenv("GORT_MAXPROCS", argv[2], 1);
    gort_main(run, argc, argv);
}
