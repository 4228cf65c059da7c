/* foreground.c: what waits. The twin of ../go/foreground.go.
 * The process is killed at the end, so nothing here is freed. */
#include "cell.h"
#include "ledger.h"
#include "support.h"

#include <netinet/in.h>

static void *as_pointer(int64_t event) {
    return (void *)(intptr_t)event;
}

static void mark_done(void *event) {
    ledger->done[(intptr_t)event] = now_ns();
}

static void mark_all_done(int64_t first, int64_t end) {
    for (int64_t event = first; event < end; event++)
        mark_done(as_pointer(event));
}

/* Sleeps until the next event is due, and then hands `deal` all that are. */
static void keep_schedule(void (*deal)(int64_t first, int64_t end)) {
    for (int64_t first = 0, end; first < ledger->events; first = end) {
        MUST(gort_sleep(due_time(first) - now_ns()));
        end = first_not_due(first);
        deal(first, end);
    }
}

/* ---- sleep, locked and heartbeat ---- */

static void sleeper(void) {
    keep_schedule(mark_all_done);
}

static void locked(void) {
    gort_lock_thread();
    keep_schedule(mark_all_done);
    gort_unlock_thread();
}

static gort_chan *beats;

static void receive_beats(void *unused) {
    (void)unused;
    for (int64_t first = 0, end;; first = end) {
        end = (int64_t)take(beats);
        mark_all_done(first, end);
    }
}

static void send_beat(int64_t first, int64_t end) {
    (void)first;
    put(beats, (uint64_t)end);
}

static void prepare_heartbeat(void) {
    beats = make_chan(0);
    MUST(gort_go(receive_beats, NULL));
    MUST(gort_sleep(GORT_MILLISECOND));
}

static void heartbeat(void) {
    keep_schedule(send_beat);
}

/* ---- spawn, timers and hook ---- */

static void spawn_each(int64_t first, int64_t end) {
    for (int64_t event = first; event < end; event++)
        MUST(gort_go(mark_done, as_pointer(event)));
}

static void spawn(void) {
    keep_schedule(spawn_each);
}

static void timers(void) {
    for (int64_t event = 0; event < ledger->events; event++) {
        if (!gort_timer_new_func(due_time(event) - now_ns(), mark_done, as_pointer(event)))
            fail("cannot make a timer");
    }
}

static void cancel_each(int64_t first, int64_t end) {
    for (int64_t event = first; event < end; event++) {
        gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
        if (!gort_ctx_on_cancel(ctx, mark_done, as_pointer(event)))
            fail("cannot make a hook");
        gort_ctx_cancel(ctx);
    }
}

static void hook(void) {
    keep_schedule(cancel_each);
}

/* ---- echo and connect ---- */

static gort_fd listener;

static void accept_one(void) {
    gort_fd conn = MUST(gort_accept(listener, GORT_FOREVER));
    MUST(gort_go_copy(echo_back, &conn, sizeof conn));
}

static void prepare_server(void) {
    listener = MUST(gort_listen("tcp", "127.0.0.1:0"));
    gort_addr bound;
    struct sockaddr_in address;
    MUST(gort_local_addr(listener, &bound));
    memcpy(&address, &bound.storage, sizeof address);
    ledger->port = ntohs(address.sin_port);
    for (int64_t i = 0; i < ledger->kept_connections; i++)
        accept_one();
    MUST(gort_sleep(GORT_MILLISECOND));
}

static void server(void) {
    for (;;)
        accept_one();
}

/* ---- job and jobs ---- */

static void work_in_pieces(void *unused) {
    (void)unused;
    for (int64_t piece = 0; piece < ledger->events; piece++) {
        compute(0, 1000 * STEPS_PER_US);
        mark_done(as_pointer(piece));
    }
}

static void start_job(int64_t first, int64_t end) {
    if (first < end)
        MUST(gort_go(work_in_pieces, NULL));
}

static void job(void) {
    keep_schedule(start_job);
}

static void work_whole(void *event) {
    compute(0, 100000 * STEPS_PER_US);
    mark_done(event);
}

static void start_jobs(int64_t first, int64_t end) {
    for (int64_t event = first; event < end; event++)
        MUST(gort_go(work_whole, as_pointer(event)));
}

static void jobs(void) {
    keep_schedule(start_jobs);
}

/* ---- The table ---- */

struct foreground {
    const char *name;
    void (*prepare)(void); /* before the schedule begins; may be NULL */
    void (*run)(void);     /* in a goroutine of its own */
};

static const struct foreground foregrounds[] = {
    {"sleep", NULL, sleeper},
    {"heartbeat", prepare_heartbeat, heartbeat},
    {"spawn", NULL, spawn},
    {"timers", NULL, timers},
    {"hook", NULL, hook},
    {"echo", prepare_server, server},
    {"connect", prepare_server, server},
    {"locked", NULL, locked},
    {"job", NULL, job},
    {"jobs", NULL, jobs},
    {"none", NULL, sleeper},
};

static gort_waitgroup running;

static void run(void *arg) {
    const struct foreground *foreground = arg;
    if (foreground->prepare)
        foreground->prepare();
    ledger_begin();
    gort_waitgroup_done(&running);
    foreground->run();
}

void foreground_start(const char *name) {
    for (size_t i = 0; i < sizeof foregrounds / sizeof *foregrounds; i++) {
        if (strcmp(foregrounds[i].name, name) == 0) {
            gort_waitgroup_add(&running, 1);
            MUST(gort_go_copy(run, &foregrounds[i], sizeof foregrounds[i]));
            gort_waitgroup_wait(&running);
            return;
        }
    }
    fail("there is no foreground \"%s\"", name);
}
