/* run.c: running a program to its end, and collecting what it writes.
 *
 * Each pipe has a goroutine, so the program can use them in any order. They are under a context of
 * their own: what a program says after SIGTERM is often what explains it. The caller only waits.
 * Everything that they share is on the heap, since the caller's stack may be private. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "toolkit/process.h"

enum { DEFAULT_LIMIT = 64 << 20, FIRST_CAPACITY = 1 << 10, OUTPUT_COUNT = 2 };

struct collector {
    gort_fd fd;
    gort_chan *news;
    size_t limit;
    char *data; /* with a byte beyond its capacity, for the terminator */
    size_t size, capacity;
    int error; /* why it has stopped keeping what it reads */
};

struct run {
    gort_process *process;
    gort_group *helpers;
    gort_chan
        *news; /* of int. A helper sends its error if it has one, and a collector 0 as it ends. */
    int collecting; /* how many have yet to send that 0 */
    struct collector outputs[OUTPUT_COUNT];
    gort_fd in;
    const void *input;
    size_t input_size;
    void *input_copy;
};

/* ---- The helpers ---- */

/* A program need not read all its input. But it must not be given a part as if that were all. */
static int feed(void *arg) {
    const struct run *run = arg;
    int error = gort_write(run->in, run->input, run->input_size, NULL, GORT_FOREVER);
    if (error && error != -EPIPE && error != -ECANCELED) {
        gort_chan_send_until(run->news, &error, GORT_NO_WAIT);
        return 0;
    }
    gort_close(run->in);
    return 0;
}

/* The capacity goes one byte past the limit, which is how more than the limit is noticed. */
static int grow(struct collector *c) {
    size_t capacity = c->capacity < c->limit / 2 ? 2 * c->capacity : c->limit + 1;
    char *data = realloc(c->data, capacity + 1);
    if (!data) {
        return -ENOMEM;
    }
    c->data = data;
    c->capacity = capacity;
    return 0;
}

/* Keeps what it reads until the end, c->error, or a read that is not to wait. */
static void keep(struct collector *c, gort_time deadline) {
    while (!c->error) {
        ssize_t got = gort_read(c->fd, c->data + c->size, c->capacity - c->size, deadline);
        if (got <= 0) {
            c->error = got == -ECANCELED || got == -EAGAIN ? 0 : (int)got;
            return;
        }
        c->size += (size_t)got;
        if (c->size > c->limit) {
            c->size = c->limit;
            c->error = -EMSGSIZE;
        } else if (c->size == c->capacity) {
            c->error = grow(c);
        }
    }
}

static int collect(void *arg) {
    struct collector *c = arg;
    keep(c, GORT_FOREVER);
    if (c->error) {
        gort_chan_send_until(c->news, &c->error, GORT_NO_WAIT);
        /* Blocked on a full pipe, the program could not use its grace. */
        for (char excess[4096]; gort_read(c->fd, excess, sizeof excess, GORT_FOREVER) > 0;) {
        }
    }
    gort_chan_send_until(c->news, &(int){0}, GORT_NO_WAIT);
    return 0;
}

static int start_helpers(struct run *run) {
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        int error = gort_group_go(run->helpers, collect, &run->outputs[i]);
        if (error) {
            return error;
        }
        run->collecting++;
    }
    /* Most input fits in the pipe. The rest is copied, as it may be on a private stack. */
    size_t written = 0;
    if (run->input_size == 0 ||
        gort_write(run->in, run->input, run->input_size, &written, GORT_NO_WAIT) != -EAGAIN) {
        gort_close(run->in);
        return 0;
    }
    run->input_size -= written;
    run->input_copy = malloc(run->input_size);
    if (!run->input_copy) {
        return -ENOMEM;
    }
    run->input = memcpy(run->input_copy, (const char *)run->input + written, run->input_size);
    return gort_group_go(run->helpers, feed, run);
}

/* ---- The caller ---- */

/* Returns 0 once both outputs have ended, a helper's error, or that of the wait. */
static int await_outputs(struct run *run, gort_time deadline) {
    for (; run->collecting > 0; run->collecting--) {
        int news = 0;
        int error = gort_chan_recv_until(run->news, &news, deadline);
        if (error || news) {
            return error ? error : news;
        }
    }
    return 0;
}

static int await_end(struct run *run, int *status, gort_time deadline) {
    int error = await_outputs(run, deadline);
    return error ? error : gort_process_wait(run->process, status, deadline);
}

static bool has_no_writer(gort_fd fd) {
    struct pollfd pipe = {.fd = gort_fd_os(fd)};
    return poll(&pipe, 1, 0) == 1 && pipe.revents & POLLHUP;
}

/* This process may have been paused or short of CPU, and so be late to learn of it. */
static bool has_finished(struct run *run) {
    return gort_process_wait(run->process, NULL, GORT_NO_WAIT) != -EAGAIN &&
           has_no_writer(run->outputs[0].fd) && has_no_writer(run->outputs[1].fd);
}

/* Whatever has left the session and holds an output open has the rest of the grace to write it.
 * Returns `error`, unless the program cannot be ended. */
static int end_early(struct run *run, int *status, int error) {
    gort_time end_of_grace = gort_after(gort__process_grace(run->process));
    if (gort_process_stop(run->process, status) == -EPERM) {
        return -EPERM;
    }
    while (run->collecting > 0 && await_outputs(run, end_of_grace) != -ETIMEDOUT) {
    }
    return error;
}

static int supervise(struct run *run, int *status, gort_time deadline) {
    int error = start_helpers(run);
    if (!error) {
        error = await_end(run, status, deadline);
    }
    gort_ctx *outer = gort_ctx_swap(NULL);
    if ((error == -ETIMEDOUT || error == -ECANCELED) && has_finished(run)) {
        error = await_end(run, status, GORT_FOREVER);
    }
    if (error && error != -ECHILD) {
        error = end_early(run, status, error);
    }
    gort_ctx_swap(outer);
    return error;
}

/* Takes what is still in the pipe, without waiting for a writer that has left the session. */
static char *finish(struct collector *c, size_t *size) {
    keep(c, GORT_NO_WAIT);
    char *data = c->data;
    c->data = NULL;
    data[c->size] = '\0';
    *size = c->size;
    return data;
}

static bool prepare(struct run *run, const gort_command *command) {
    size_t limit = command->output_limit ? command->output_limit : DEFAULT_LIMIT;
    *run = (struct run){
        .helpers = gort_group_new(NULL, 0),
        .news = gort_chan_new(sizeof(int), 2 * OUTPUT_COUNT + 1),
        .in = -EBADF,
        .input = command->input,
        .input_size = command->input_size,
    };
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        run->outputs[i] = (struct collector){-EBADF, run->news, limit, malloc(FIRST_CAPACITY + 1),
                                             .capacity = FIRST_CAPACITY};
    }
    return run->helpers && run->news && run->outputs[0].data && run->outputs[1].data;
}

static void dispose(struct run *run) {
    gort_close(run->in);
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        gort_close(run->outputs[i].fd);
        free(run->outputs[i].data);
    }
    gort_process_free(run->process);
    gort_chan_release(run->news);
    free(run->input_copy);
    free(run);
}

int gort_run(const gort_command *command, gort_output *output, gort_time deadline) {
    *output = (gort_output){.status = -1};
    if (command->input_size > 0 && !command->input) {
        return -EINVAL;
    }
    struct run *run = malloc(sizeof *run);
    if (!run) {
        return -ENOMEM;
    }
    gort_command bare = *command;
    bare.input_size = 0;
    int error = prepare(run, command)
                    ? gort_process_start(&run->process, &bare, &run->in, &run->outputs[0].fd,
                                         &run->outputs[1].fd, deadline)
                    : -ENOMEM;
    if (run->process) {
        gort__process_bind(run->process);
        error = supervise(run, &output->status, deadline);
    }
    if (run->helpers) {
        gort_ctx_cancel(gort_group_ctx(run->helpers));
        gort_group_join(run->helpers);
    }
    if (run->process) {
        output->out = finish(&run->outputs[0], &output->out_size);
        output->err = finish(&run->outputs[1], &output->err_size);
    }
    dispose(run);
    return error;
}

void gort_output_free(gort_output *output) {
    free(output->out);
    free(output->err);
    *output = (gort_output){.status = output->status};
}
