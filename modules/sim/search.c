/* search.c: gort_sim_run, which tries one seed after another. */
#include "run.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "base/parse.h"
#include "os/tasks.h"
#include "sched/state/start.h"
#include "steps.h"
#include "tasks.h"
#include "trace.h"
#include "trials.h"
#include "watchdog.h"

enum { DEFAULT_RUNS = 1000, DEFAULT_MAX_STEPS = 1000000 };
#define DEFAULT_PATIENCE (3 * SECOND)
#define DEFAULT_SHRINKING (10 * SECOND)
#define LONGEST_PATIENCE (INT64_MAX / 2)

struct search {
    gort_sim_options options;
    gort_fn test;
    void *arg;
    uint64_t patience, shrinking;
    struct script *script; /* or NULL */
};

/* Returns 1 if it is set, 0 if not, or -EINVAL. */
static int read_setting(const char *name, bool (*parse)(struct text text, uint64_t *value),
                        uint64_t least, const char *expected, uint64_t *value) {
    const char *setting = secure_getenv(name);
    struct text text = gort__text_trim(gort__text_of(setting ? setting : ""));
    if (text.length == 0) {
        return 0;
    }
    if (!parse(text, value) || *value < least) {
        gort__warn("gort_sim_run: %s must be %s", name, expected);
        return -EINVAL;
    }
    return 1;
}

static bool parse_time(struct text text, uint64_t *ns) {
    return gort__text_is(text, "0") ? gort__parse_count(text, ns) : gort__parse_duration(text, ns);
}

static struct script given_script;

static bool parse_script(struct text text, uint64_t *unused) {
    (void)unused;
    return gort__sim_script_parse(&given_script, text);
}

static int plan_search(struct search *search, const gort_sim_options *given) {
    gort_sim_options *options = &search->options;
    *options = given ? *given : (gort_sim_options){0};
    search->patience = DEFAULT_PATIENCE;
    search->shrinking = DEFAULT_SHRINKING;
    const uint64_t *reserved = options->reserved;
    if ((options->flags & ~(uint64_t)(GORT_SIM_STALLS | GORT_SIM_TWICE)) ||
        (reserved[0] | reserved[1] | reserved[2] | reserved[3])) {
        return -EINVAL;
    }
    options->seed = options->seed ? options->seed : 1;
    options->runs = options->runs ? options->runs : DEFAULT_RUNS;
    options->max_steps = options->max_steps ? options->max_steps : DEFAULT_MAX_STEPS;

    int runs =
        read_setting("GORT_SIM_RUNS", gort__parse_count, 1, "a number above 0", &options->runs);
    int seed = read_setting("GORT_SIM_SEED", gort__parse_count, 0, "a number", &options->seed);
    int patience = read_setting("GORT_SIM_PATIENCE", gort__parse_duration, 30 * MILLISECOND,
                                "a time of 30ms or more, such as 20s", &search->patience);
    int shrinking = read_setting("GORT_SIM_SHRINK", parse_time, 0, "a time, such as 60s, or 0",
                                 &search->shrinking);
    int script =
        read_setting("GORT_SIM_CHOICES", parse_script, 0, "as a report gives it", &(uint64_t){0});
    if (script == 1 && seed == 0) {
        gort__warn("gort_sim_run: GORT_SIM_CHOICES needs GORT_SIM_SEED");
        return -EINVAL;
    }
    search->script = script == 1 ? &given_script : NULL;
    search->shrinking = search->shrinking < LONGEST_PATIENCE ? search->shrinking : LONGEST_PATIENCE;
    options->runs = seed == 1 ? 1 : options->runs;
    search->patience = search->patience < LONGEST_PATIENCE ? search->patience : LONGEST_PATIENCE;
    return runs < 0 || seed < 0 || patience < 0 || shrinking < 0 || script < 0 ? -EINVAL : 0;
}

static int try_seeds(const gort_sim_options *options, gort_fn test, void *arg,
                     gort_sim_result *result) {
    gort__sim.thread_count = gort__os_task_count();
    int verdict = 0;
    while (verdict == 0 && result->runs < options->runs) {
        gort__sim.seed = options->seed + result->runs++;
        verdict = gort__sim_run_seed(test, arg, false);
        if (verdict == 0 && (options->flags & GORT_SIM_TWICE)) {
            verdict = gort__sim_run_seed(test, arg, true);
        }
    }
    gort__sim_trace_finish();
    result->seed = gort__sim.seed;
    result->fingerprint = gort__sim_steps.fingerprint;
    result->elapsed = gort__sim.now - SIM_EPOCH;
    gort__format(result->message, sizeof result->message, "%s", gort__sim.message);
    return verdict;
}

/* If libgort comes first on the link line, the program's calls go there and nothing is simulated.
 * The clock tells, even where a function's address is that of a stub. */
static int check_link_order(void) {
    gort_time (*programs_clock)(void) = (gort_time(*)(void))dlsym(RTLD_DEFAULT, "gort_now");
    gort__sim.now = SIM_EPOCH;
    if (programs_clock && programs_clock().ns != SIM_EPOCH) {
        gort__warn("gort_sim_run: link gort-sim instead of gort, or ahead of it");
        return -ELIBBAD;
    }
    return 0;
}

/* In a process of its own, which ends with the run. */
static void make_trial(void *arg) {
    const struct search *search = arg;
    if (gort__sim_watchdog_start((int64_t)search->patience) == 0) {
        gort__sim_tasks_adopt_thread();
        gort__sim.thread_count = INT_MAX; /* it has no time to wait for a thread */
        gort__sim_run_seed(search->test, search->arg, false);
    }
}

/* A single run is taken to be a replay, and is not shrunk. */
static int search_alone(struct search *search, gort_sim_result *result) {
    gort__runtime_hold(); /* reads the settings, and finds any sanitizer */
    gort__sim.flags = search->options.flags;
    gort__sim.max_steps = gort__sim.last_step = search->options.max_steps;
    gort__sim.search_number++;
    bool is_scripted = search->script && search->script->search == gort__sim.search_number;
    gort__sim_choices_use(is_scripted ? search->script : NULL, NULL);
    int error = gort__sim_steps_open();
    if (!error && search->options.runs > 1 && search->shrinking > 0) {
        gort__sim_trials_open(make_trial, search, (int64_t)search->shrinking);
    }
    error = error ? error : gort__sim_watchdog_start((int64_t)search->patience);
    if (!error) {
        gort__sim_tasks_adopt_thread();
        error = check_link_order();
        error = error ? error : try_seeds(&search->options, search->test, search->arg, result);
        gort__sim_tasks_release_thread();
        gort__sim_watchdog_stop();
    }
    gort__sim_trials_close();
    gort__runtime_let_go();
    return error;
}

int gort_sim_run(const gort_sim_options *options, gort_fn test, void *arg,
                 gort_sim_result *result) {
    static atomic_flag searching = ATOMIC_FLAG_INIT;
    int errno_before = errno;
    gort_sim_result outcome = {0};
    struct search search = {.test = test, .arg = arg};
    int verdict = !test                                  ? -EINVAL
                  : gort__current_m()                    ? -EDEADLK
                  : atomic_flag_test_and_set(&searching) ? -EBUSY
                                                         : 0;
    if (verdict == 0) {
        verdict = plan_search(&search, options);
        verdict = verdict ? verdict : search_alone(&search, &outcome);
        atomic_flag_clear(&searching);
    }
    if (result) {
        *result = outcome;
    }
    errno = errno_before;
    return verdict;
}
