/* jobs [-j COUNT] [-t SECONDS] PROGRAM [ARGUMENT...] < LIST: a program for each line, in parallel.
 *
 *     ls *.log | ./jobs -j 4 -t 30 gzip -9
 *
 * The line becomes the program's last argument, and no shell sees it. A job's output is printed in
 * one piece when it ends. One that takes too long is ended, with all that it started, and the rest
 * go on. Ctrl-C or SIGTERM ends them all. The exit status is 0 only if every job succeeded. */
#include <gort.h>

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char **words; /* the program and its arguments */
static size_t word_count;
static gort_duration timeout = 60 * GORT_SECOND;
static gort_fd out, errors;
static atomic_bool failed;

static void complain(const char *about, const char *why) {
    failed = true;
    gort_printf(errors, GORT_FOREVER, "jobs: %s: %s\n", about, why);
}

static const char *explain(int error, int status, char why[static 32]) {
    if (error)
        return error == -ETIMEDOUT   ? "timed out"
               : error == -ECANCELED ? "interrupted"
               : error == -EMSGSIZE  ? "over 64 MiB of output"
                                     : strerror(-error);
    if (WIFSIGNALED(status))
        return strsignal(WTERMSIG(status));
    snprintf(why, 32, "exit status %d", WEXITSTATUS(status));
    return why;
}

/* A failure that the other jobs would have too is its result, and so cancels them. */
static int run_job(void *line) {
    const char *argv[word_count + 2];
    memcpy(argv, words, word_count * sizeof *argv);
    argv[word_count] = strsep(&(char *){line}, "\n");
    argv[word_count + 1] = NULL;
    gort_output output;
    int error = gort_run(&(gort_command){.argv = argv}, &output, gort_after(timeout));

    GORT_SHIELD(GORT_FOREVER); /* a job that was interrupted still gets its say */
    int unwritten = gort_write(out, output.out, output.out_size, NULL, GORT_FOREVER);
    gort_write(errors, output.err, output.err_size, NULL, GORT_FOREVER);
    bool cannot_start = !output.out && (error == -ENOENT || error == -EACCES || error == -ENOEXEC);
    if (error || output.status != 0)
        complain(cannot_start ? argv[0] : line, explain(error, output.status, (char[32]){0}));
    if (unwritten)
        complain("standard output", strerror(-unwritten));
    gort_output_free(&output);
    return cannot_start || unwritten;
}

/* Waits while the group is full, so the list is read no faster than it is done. */
static int start_jobs(gort_group *group, gort_reader *list) {
    GORT_WITH_CONTEXT(gort_group_ctx(group));
    const char *piece;
    ssize_t size;
    while ((size = gort_reader_until(list, '\n', &piece, GORT_FOREVER)) > 0) {
        if (strlen(piece) != (size_t)size)
            return -EILSEQ;
        gort_attr copy = {.name = "job", .arg_size = (size_t)size + 1};
        int error = *piece == '\n'
                        ? 0
                        : gort_group_go_with(group, &copy, run_job, (void *)piece, GORT_FOREVER);
        if (error)
            return error;
    }
    return (int)size;
}

static gort_chan *signals;

static void cancel_on_signal(void *ctx) {
    gort_chan_recv(signals, NULL);
    failed = true;
    gort_signal_stop(signals); /* so that a second one ends this process at once */
    gort_ctx_cancel(ctx);
}

static double number(const char *text, double least, double most) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        errx(2, "\"%s\" is not a number from %g to %g", text, least, most);
    return value;
}

static int jobs(int argc, char **argv) {
    size_t at_once = (size_t)gort_maxprocs();
    int option;
    while ((option = getopt(argc, argv, "+j:t:")) == 'j' || option == 't') {
        if (option == 'j')
            at_once = (size_t)number(optarg, 1, 10000);
        else
            timeout = (gort_duration)(number(optarg, 0.001, 604800) * (double)GORT_SECOND);
    }
    if (option != -1 || optind == argc)
        errx(2, "usage: jobs [-j COUNT] [-t SECONDS] PROGRAM [ARGUMENT...] < LIST");
    words = argv + optind;
    word_count = (size_t)(argc - optind);

    gort_fd in = gort_fd_adopt(STDIN_FILENO);
    GORT_DEFER_CLOSE(in);
    GORT_DEFER_CLOSE(out = gort_fd_adopt(STDOUT_FILENO));
    GORT_DEFER_CLOSE(errors = gort_fd_adopt(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)));
    gort_reader *list = gort_reader_new(in, 0);
    gort_group *group = gort_group_new(NULL, at_once);
    signals = gort_chan_new(sizeof(int), 1);
    if (!list || !group || !signals || gort_signal_notify(signals, SIGINT) < 0 ||
        gort_signal_notify(signals, SIGTERM) < 0 ||
        gort_go(cancel_on_signal, gort_ctx_retain(gort_group_ctx(group))) < 0)
        errx(1, "out of memory");

    int error = start_jobs(group, list);
    if (error && error != -ECANCELED)
        complain("the list", error == -EMSGSIZE ? "a line is over 64 KiB"
                             : error == -EILSEQ ? "a line has a zero byte"
                                                : strerror(-error));
    gort_group_join(group);
    gort_reader_free(list);
    return failed;
}

int main(int argc, char **argv) {
    gort_main(jobs, argc, argv);
}
