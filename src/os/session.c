#include "os/session.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "os/call.h"
#include "os/clock.h"
#include "os/memory.h"
#include "os/procfs.h"

/* Ids are used again after 32,768 or more have been given out, which takes longer than this. */
#define CENSUS_LIFE (100 * MILLISECOND)

enum {
    FIRST_CAPACITY = 512,
    MOST_NEW_IDS = 1024, /* with more, listing all processes is as quick as asking for each id */
    IDS_ASKED_AGAIN = 32 /* a process has its id a moment before it can be found by it */
};

struct os_member {
    pid_t pid, session;
};

static long send_signal(pid_t target, int signo) {
    return gort__os_call(SYS_kill, target, signo, 0, 0);
}

static pid_t session_of(pid_t pid) {
    return (pid_t)gort__os_call(SYS_getsid, pid, 0, 0, 0);
}

/* ---- The census ---- */

void gort__os_census_free(struct os_census *census) {
    if (census->members) {
        gort__os_unmap(census->members, census->capacity * sizeof *census->members);
    }
    *census = (struct os_census){0};
}

static bool grow(struct os_census *census) {
    size_t capacity = census->members ? 2 * census->capacity : FIRST_CAPACITY;
    struct os_member *members = gort__os_map(capacity * sizeof *members);
    if (!members) {
        return false;
    }
    if (census->members) {
        memcpy(members, census->members, census->count * sizeof *members);
        gort__os_unmap(census->members, census->capacity * sizeof *members);
    }
    census->members = members;
    census->capacity = capacity;
    return true;
}

static void add_if_member(int id, int directory, void *arg) {
    (void)directory;
    struct os_census *census = arg;
    pid_t session = session_of(id);
    /* Threads have ids of the same kind, for which tgkill finds no process. */
    if (session <= 0 || session == id || gort__os_call(SYS_tgkill, id, id, 0, 0) == -ESRCH) {
        return;
    }
    if (census->count < census->capacity || grow(census)) {
        census->members[census->count++] = (struct os_member){id, session};
    } else {
        census->error = -ENOMEM;
    }
}

static void add_ids(struct os_census *census, pid_t first, pid_t last) {
    size_t kept = 0;
    for (size_t i = 0; i < census->count; i++) {
        if (census->members[i].pid < first || census->members[i].pid > last) {
            census->members[kept++] = census->members[i];
        }
    }
    census->count = kept;
    for (pid_t id = first > 0 ? first : 1; id <= last; id++) {
        add_if_member(id, -1, census);
    }
}

/* That of the newest process or thread of this PID namespace, or 0 if the kernel does not say. */
static pid_t last_id(void) {
    char text[16];
    gort__os_proc_read("/proc/sys/kernel/", 0, "ns_last_pid", text, sizeof text);
    return (pid_t)gort__os_number_at(text);
}

static void bring_up_to_date(struct os_census *census) {
    pid_t before = census->last_id, last = last_id();
    census->last_id = last;
    if (!census->error && before > 0 && last >= before && last - before <= MOST_NEW_IDS &&
        gort__os_now() < census->expires_at) {
        add_ids(census, before - IDS_ASKED_AGAIN, last);
        return;
    }
    census->count = 0;
    census->error = 0;
    int error = gort__os_each_number("/proc/self/..", add_if_member, census); /* if it is mounted */
    census->error = error ? error : census->error;
    census->expires_at = gort__os_now() + CENSUS_LIFE;
}

/* ---- Signalling ---- */

static void deliver(pid_t target, int signo) {
    if (signo != 0 && send_signal(target, signo) == 0 && signo == SIGTERM) {
        send_signal(target, SIGCONT);
    }
}

/* A process whose first thread has ended has a zombie's state too. */
static bool is_zombie(pid_t pid) {
    struct os_stat stat;
    return gort__os_proc_stat("/proc/", pid, &stat) == 0 && stat.state == 'Z' &&
           stat.thread_count <= 1;
}

static bool is_within_reach(pid_t pid) {
    return send_signal(pid, 0) == 0 && !is_zombie(pid);
}

int gort__os_session_signal(struct os_census *census, pid_t leader, int signo) {
    /* Where vfork is emulated, a new leader may have yet to make its session. */
    deliver(session_of(leader) == session_of(0) ? leader : -leader, signo);
    int running = is_within_reach(leader);
    bring_up_to_date(census);
    for (size_t i = 0; i < census->count; i++) {
        pid_t pid = census->members[i].pid;
        if (census->members[i].session != leader || session_of(pid) != leader) {
            continue;
        }
        running += is_within_reach(pid);
        pid_t group = (pid_t)gort__os_call(SYS_getpgid, pid, 0, 0, 0);
        if (group > 1 && group != leader) { /* a group is killed whole, in case it is forking */
            deliver(signo == SIGKILL ? -group : pid, signo);
        }
    }
    return census->error ? census->error : running;
}
