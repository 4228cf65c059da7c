/* dump.c: gort_dump. The world is stopped only for the snapshot, not to look up names or write. */
#include "debug/dump/dump.h"

#include "debug/dump/listing.h"
#include "debug/unwind/symbols.h"
#include "sched/goroutine/enter.h"
#include "sched/runtime/stopper.h"

/* After this, a goroutine whose thread blocks the signal is listed without its stack. */
#define STOP_PATIENCE (2 * SECOND)

struct dump {
    int fd, result;
    snapshot_visit_fn visit; /* or NULL, to write to fd */
    struct registers caller;
};

static void take_snapshot(struct snapshot *snapshot, struct protection *protection,
                          const struct dump *dump) {
    gort__snapshot_open(snapshot, protection);
    snapshot->visit = dump->visit;
    gort__snapshot_add_all(snapshot, gort__snapshot_add_caller(snapshot, &dump->caller));
}

static void stop_and_take_snapshot(struct snapshot *snapshot, const struct dump *dump) {
    struct g *self = gort__world_acquire();
    gort__world_stop(self, WORLD_EXCEPT_ASLEEP, gort__os_now() + STOP_PATIENCE);
    struct protection protection;
    gort__protection_begin(&protection, false);
    take_snapshot(snapshot, &protection, dump);
    gort__protection_end(&protection);
    gort__world_start();
    gort__world_release();
    gort__leave(self);
}

static void dump_running_world(void *arg) {
    struct dump *dump = arg;
    struct snapshot snapshot;
    stop_and_take_snapshot(&snapshot, dump);
    if (!dump->visit) {
        dump->result =
            gort__listing_print(&(struct output){.fd = dump->fd}, &snapshot, LISTING_MAY_ALLOCATE);
    }
    gort__snapshot_close(&snapshot);
}

/* For the caller of gort_stop_world. */
static void dump_stopped_world(void *arg) {
    struct dump *dump = arg;
    struct snapshot snapshot;
    struct protection protection;
    struct g *self = gort__enter();
    gort__protection_begin(&protection, false);
    take_snapshot(&snapshot, &protection, dump);
    if (!dump->visit) {
        dump->result = gort__listing_print(
            &(struct output){.fd = dump->fd, .protection = &protection}, &snapshot, 0);
    }
    gort__protection_end(&protection);
    gort__snapshot_close(&snapshot);
    gort__leave(self);
}

static void dump_from(struct switch_frame *frame, void *arg) {
    struct dump *dump = arg;
    dump->caller = gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1));
    bool stopped = gort__world_is_stopped_by(gort__self());
    int error = gort_grow_stack(SYMBOLS_STACK_ROOM,
                                stopped ? dump_stopped_world : dump_running_world, dump);
    dump->result = error ? error : dump->result;
}

int gort__dump_visit(snapshot_visit_fn visit) {
    struct dump dump = {.visit = visit};
    gort__arch_capture(dump_from, &dump);
    return dump.result;
}

SIM_REPLACES int gort_dump(int os_fd) {
    if (os_fd < 0) {
        return -EBADF;
    }
    int errno_before = errno;
    struct dump dump = {.fd = os_fd};
    gort__arch_capture(dump_from, &dump);
    errno = errno_before;
    return dump.result;
}
