#include "base/stderr_queue.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/race.h"
#include "os/clock.h"
#include "os/memory.h"
#include "os/signal.h"
#include "os/stderr.h"
#include "os/wait.h"

/* Room for a line on each of 50,000 goroutines. It is mapped only while it is needed. */
enum { CAPACITY = 4 << 20 };

#define LAST_PATIENCE SECOND

static const char gap_notice[] = "\ngort: some output was dropped while standard error was full\n";

/* The lock is held with every signal blocked, so its holder is never preempted or frozen. It is the
 * holder's process, so that the child of a fork can tell a lock that nobody will release. */
static _Atomic int locker;
static _Atomic bool is_delayed;

static struct queue {
    int process;
    char *text;
    size_t start, end;
    bool has_gap; /* after the text, and no more is taken until it has been reported */
} queue;

static void lock(sigset_t *mask) {
    gort__os_signals_block(mask);
    int process = getpid();
    while (atomic_exchange(&locker, process) == process) {
        gort__os_nap(20 * MICROSECOND);
    }
    gort__race_acquire(&locker);
    if (queue.process != process) {
        queue = (struct queue){.process = process};
    }
}

static bool unlock(const sigset_t *mask) {
    if (queue.text && queue.start == queue.end) {
        gort__os_unmap(queue.text, CAPACITY);
        queue = (struct queue){.process = queue.process, .has_gap = queue.has_gap};
    }
    bool behind = queue.text || queue.has_gap;
    atomic_store(&is_delayed, behind);
    gort__race_release(&locker);
    atomic_store(&locker, 0);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    return !behind;
}

/* In whole lines where it can, which a pipe does not mix with others'. Returns how much is done
 * with, which after any other error than a full reader is everything. */
static size_t write_some(const char *text, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t length = size - done;
        if (length > PIPE_BUF) {
            const char *newline = memrchr(text + done, '\n', PIPE_BUF);
            length = newline ? (size_t)(newline + 1 - (text + done)) : PIPE_BUF;
        }
        ssize_t written = gort__os_stderr_write(text + done, length);
        if (written <= 0) {
            return written == -EAGAIN ? done : size;
        }
        done += (size_t)written;
    }
    return size;
}

static bool drain_locked(void) {
    if (queue.text) {
        queue.start += write_some(queue.text + queue.start, queue.end - queue.start);
    }
    if (queue.start == queue.end && queue.has_gap) {
        queue.has_gap = write_some(gap_notice, sizeof gap_notice - 1) == 0;
    }
    return queue.start == queue.end && !queue.has_gap;
}

static void keep_locked(const char *text, size_t size) {
    if (!queue.text && !queue.has_gap) {
        queue.text = gort__os_map(CAPACITY);
    }
    queue.has_gap |= !queue.text || size > CAPACITY - queue.end;
    if (!queue.has_gap) {
        memcpy(queue.text + queue.end, text, size);
        queue.end += size;
    }
}

void gort__stderr_queue_write(const char *text, size_t size) {
    sigset_t mask;
    lock(&mask);
    size_t done = drain_locked() ? write_some(text, size) : 0;
    if (done < size) {
        keep_locked(text + done, size - done);
    }
    unlock(&mask);
}

bool gort__stderr_queue_drain(void) {
    if (!atomic_load(&is_delayed)) {
        return true;
    }
    sigset_t mask;
    lock(&mask);
    drain_locked();
    return unlock(&mask);
}

__attribute__((destructor)) void gort__stderr_queue_finish(void) {
    size_t start = SIZE_MAX;
    for (int64_t deadline = 0; !gort__stderr_queue_drain(); gort__os_nap(MILLISECOND)) {
        sigset_t mask;
        lock(&mask);
        if (queue.start != start) {
            start = queue.start;
            deadline = gort__os_now() + LAST_PATIENCE;
        } else if (gort__os_now() > deadline) {
            queue.start = queue.end;
            queue.has_gap = false;
        }
        unlock(&mask);
    }
}
