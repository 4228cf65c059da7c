#include "debug/profile/waits.h"

#include "debug/dump/snapshot.h"
#include "frames/walk.h"

/* A record takes a few microseconds, so each throttle may use about 0.5% of one processor. */
#define WINDOW (250 * MILLISECOND)
enum { BUDGET = 250, STEEPEST_RISE = 256 };
#define LEAST_THRESHOLD (20 * MICROSECOND) /* once there is one */

#define HIGHEST_LEVEL (INT64_MAX >> DIE_BITS)

THREAD_LOCAL uint64_t gort__waits_die;

static void set_level(struct throttle *throttle, int64_t level, int64_t now) {
    store_relaxed(&throttle->level, level < 1 ? 1 : gort__earlier(level, HIGHEST_LEVEL));
    store_relaxed(&throttle->since, now);
    store_relaxed(&throttle->records, 0);
}

/* After a window, it aims at half the budget. */
static void review(struct throttle *throttle, int64_t now) {
    int64_t elapsed = now - load_relaxed(&throttle->since);
    if (elapsed >= WINDOW) {
        int64_t level = load_relaxed(&throttle->level) * (load_relaxed(&throttle->records) + 1);
        set_level(throttle, level / (BUDGET / 2) / (elapsed / WINDOW), now);
    }
}

void gort__waits_review(struct waits *waits, int64_t now) {
    store_relaxed(&waits->review_at, now + WINDOW / 4);
    review(&waits->threshold, now);
    review(&waits->odds, now);
}

/* A level rises by as much as its budget was spent too soon, and at least to `least`. */
static void spend(struct throttle *throttle, int64_t now, int64_t least) {
    if (atomic_fetch_add_explicit(&throttle->records, 1, memory_order_relaxed) >= BUDGET) {
        int64_t elapsed = now - load_relaxed(&throttle->since);
        int64_t rise = elapsed > WINDOW / STEEPEST_RISE ? WINDOW / elapsed + 1 : STEEPEST_RISE;
        int64_t level = load_relaxed(&throttle->level) * rise;
        set_level(throttle, level > least ? level : least, now);
    }
}

void gort__waits_start(struct waits *waits) {
    int64_t now = gort__os_now();
    set_level(&waits->threshold, 1, now);
    set_level(&waits->odds, 1, now);
    store_relaxed(&waits->started, now);
}

struct record {
    struct waits *waits;
    const struct g *self;
    enum wait_reason reason;
    int64_t count, time;
};

static void record_from(struct switch_frame *frame, void *arg) {
    const struct record *record = arg;
    struct registers registers = gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1));
    gort__tally_add_stack(&record->waits->tally, record->self, &registers,
                          gort__wait_reason_text(record->reason), record->count, record->time);
}

/* Being profiled must not be what overflows a stack. */
static NOINLINE void record(struct record record) {
    enum { ROOM = 2 * (WALK_STACK_ROOM + PROFILE_DEPTH * sizeof(uintptr_t)) };
    const char *sp = __builtin_frame_address(0);
    const struct stack *stack = gort__segment_holding(record.self, sp);
    if (!stack || sp - gort__stack_bottom(stack) > ROOM) {
        gort__arch_capture(record_from, &record);
    } else {
        gort__tally_add(&record.waits->tally,
                        &(struct sample){.circumstances = {(uintptr_t)record.self->origin.fn,
                                                           .state = "stack nearly full"}},
                        record.count, record.time);
    }
}

void gort__waits_record(struct waits *waits, const struct g *self, enum wait_reason reason,
                        int64_t count, int64_t time, int64_t now) {
    if (time > 0) {
        spend(&waits->threshold, now, LEAST_THRESHOLD);
    } else {
        spend(&waits->odds, now, 1);
    }
    record((struct record){waits, self, reason, count, time});
}
