/* bench-sim-normal: how often each bug shows in 1,000 runs on the normal library. */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bug.h"

enum { RUNS = 1000, MOST_FAILURES = 3 };
#define HUNG_AFTER (500 * GORT_MILLISECOND)

static bool all_have_ended(gort_time deadline) {
    gort_stats stats;
    do {
        gort_read_stats(&stats, sizeof stats);
    } while (stats.goroutines > 0 && gort_since(deadline) < 0);
    return stats.goroutines == 0;
}

/* A failure ends the process, so this is a child. */
static void run_until_failure(const struct bug *bug, int *runs) {
    close(STDERR_FILENO);
    while (*runs < RUNS) {
        ++*runs;
        gort_waitgroup test = {0};
        gort_time deadline = gort_after(HUNG_AFTER);
        gort_waitgroup_go(&test, bug->test, NULL);
        if (gort_waitgroup_wait_until(&test, deadline) != 0 || !all_have_ended(deadline)) {
            _exit(1);
        }
    }
    _exit(0);
}

int main(void) {
    int *runs = mmap(NULL, sizeof *runs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (runs == MAP_FAILED) {
        err(1, "mmap");
    }
    printf("Failures on the normal library\n");
    for (const struct bug *bug = all_bugs; bug; bug = bug->next) {
        int failures = 0;
        for (*runs = 0; *runs < RUNS && failures < MOST_FAILURES;) {
            fflush(stdout); /* or else a panic in the child would write it again */
            pid_t child = fork();
            if (child == 0) {
                run_until_failure(bug, runs);
            }
            int status;
            if (child < 0 || waitpid(child, &status, 0) < 0) {
                err(1, "cannot run a child");
            }
            failures += status != 0;
        }
        printf("%-24s %d in %d\n", bug->name, failures, *runs);
    }
    return 0;
}
