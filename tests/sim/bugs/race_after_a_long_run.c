/* After a thousand steps of work, three users let go, and each looks at the count again. If all
 * let go before any looks, all three clean up. */
#include "bug.h"

struct job {
    gort_mutex lock;
    int users, done, cleanups;
};

static int change_users(struct job *job, int change) {
    gort_mutex_lock(&job->lock);
    int users = job->users += change;
    gort_mutex_unlock(&job->lock);
    return users;
}

static void work(void *arg) {
    struct job *job = arg;
    for (int i = 0; i < 5; i++) {
        gort_mutex_lock(&job->lock);
        job->done++;
        gort_mutex_unlock(&job->lock);
    }
}

static void leave(void *arg) {
    struct job *job = arg;
    int left = change_users(job, -1);
    if ((fixed ? left : change_users(job, 0)) == 0) {
        gort_mutex_lock(&job->lock);
        job->cleanups++;
        gort_mutex_unlock(&job->lock);
    }
}

BUG(race_after_a_long_run, GORT_SIM_PANIC, 0) {
    struct job job = {.users = 3};
    for (int round = 0; round < 25; round++) {
        TOGETHER(&job, work, work, work);
    }
    TOGETHER(&job, leave, leave, leave);
    EXPECT(job.cleanups < 3);
}
