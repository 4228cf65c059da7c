#include "trials.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "libc.h"
#include "steps.h"

/* A log that was opened before the search is one of the first descriptors. */
enum { DESCRIPTORS_SILENCED = 256 };

static struct shared {
    uint64_t seed;
    signature failure;
    bool is_shrunk;
    struct trial trial;
} * shared;

static struct {
    gort_fn run;
    void *arg;
    sigset_t mask; /* the program's */
    pid_t parent, copy, trial;
    int errors; /* the program's standard error */
    bool reports;
} trials;

/* The child does not outlive its parent. */
static pid_t fork_dependant(void) {
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
        _exit(0);
    }
    return child;
}

static void reap(pid_t child) {
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
}

/* ---- The copy ---- */

static bool silence(void) {
    trials.errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, DESCRIPTORS_SILENCED);
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = DESCRIPTORS_SILENCED - 1; fd > STDERR_FILENO; fd--) {
        if (gort__sim_is_output(fd)) {
            dup2(nowhere, fd);
        }
    }
    return trials.errors >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0 &&
           dup2(nowhere, STDERR_FILENO) >= 0;
}

NORETURN static void serve(int64_t allowance) {
    sigset_t call;
    sigemptyset(&call);
    sigaddset(&call, SIGUSR1);
    siginfo_t info;
    while (sigwaitinfo(&call, &info) < 0 || info.si_pid != trials.parent) {
    }
    shared->is_shrunk = silence() && gort__sim_shrink(shared->seed, shared->failure,
                                                      gort__sim_real_now() + allowance);
    _exit(0);
}

const struct trial *gort__sim_trial(uint64_t seed, struct script *script, uint64_t most_steps,
                                    bool reports) {
    struct trial *trial = &shared->trial;
    trial->signature = trial->steps = trial->record.count = 0;
    trial->has_reported = false;
    for (int kind = 0; kind < CHOICE_KINDS; kind++) {
        trial->record.tally[kind] = 0;
    }
    pid_t child = fork_dependant();
    if (child == 0) {
        trials.trial = getpid();
        trials.reports = reports;
        gort__sim.seed = seed;
        gort__sim.last_step = most_steps;
        gort__sim_choices_use(script, &trial->record);
        pthread_sigmask(SIG_SETMASK, &trials.mask, NULL);
        trials.run(trials.arg);
        _exit(0);
    }
    if (child > 0) {
        reap(child);
    }
    return trial;
}

void gort__sim_trial_end(signature failure, gort_fn report, void *arg) {
    if (trials.trial == 0) {
        return;
    }
    shared->trial.signature = failure;
    shared->trial.steps = gort__sim_steps.count;
    if (trials.reports && failure == shared->failure && dup2(trials.errors, STDERR_FILENO) >= 0) {
        report(arg);
        shared->trial.has_reported = true;
    }
    _exit(0);
}

/* ---- The program's own process ---- */

void gort__sim_trials_open(gort_fn run, void *arg, int64_t allowance) {
    void *memory = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        return;
    }
    shared = memory;
    trials.run = run;
    trials.arg = arg;
    trials.parent = getpid();
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &trials.mask);
    trials.copy = fork_dependant();
    if (trials.copy == 0) {
        serve(allowance);
    }
    pthread_sigmask(SIG_SETMASK, &trials.mask, NULL);
}

static bool end_copy(int signo) {
    if (trials.copy <= 0 || getpid() != trials.parent || kill(trials.copy, signo) != 0) {
        return false;
    }
    reap(trials.copy);
    trials.copy = 0;
    return true;
}

bool gort__sim_trials_shrink(signature failure) {
    if (!shared) {
        return false;
    }
    shared->seed = gort__sim.seed;
    shared->failure = failure;
    return end_copy(SIGUSR1) && shared->is_shrunk;
}

void gort__sim_trials_close(void) {
    end_copy(SIGKILL);
    if (shared) {
        munmap(shared, sizeof *shared);
        shared = NULL;
    }
}
