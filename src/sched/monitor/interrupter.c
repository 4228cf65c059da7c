/* interrupter.c: signals each thread whose call has been cancelled, for as long as it blocks.
 *
 * No call outside the scope may see the signal, even as EINTR. So it is sent under the lock that
 * the thread takes on leaving. If one was sent, the thread then makes a system call of its own, on
 * the way out of which the kernel delivers whatever is pending.
 *
 * Nothing tells us when a thread blocks again, so we look at it again and again. The cost is kept
 * down in three ways:
 *
 * - The pause between looks doubles until a signal is sent, and grows with the number of signals
 *   too, so that code that ignores the error does not spin.
 * - A thread that was asleep, and whose CPU clock has stood still, needs no further look.
 * - A wait that has been left alone is not signalled again. Were it signalled at a steady rate, one
 *   that starts its timeout afresh after EINTR would never end.
 *
 * The last two can be wrong: a clock may be coarse, and a new wait may pass for the old one. So
 * they are checked from time to time, ever more seldom. */
#include "sched/monitor/interrupter.h"

#include "base/race.h"
#include "os/blocked.h"
#include "sched/goroutine/signals.h"
#include "sched/state/sched.h"

/* The pause at level 0. A library that has just had an error often blocks again at once. */
#define SHORTEST_PAUSE (50 * MICROSECOND)
/* With many calls, the longest pauses grow until they allow this much time for each. */
#define TIME_PER_CALL (250 * MICROSECOND)
#define FIRST_PATIENCE MILLISECOND
/* A wait that ends before the patience has grown to this earns no warning. */
#define WARNING_PATIENCE (500 * MILLISECOND)

enum {
    LEVELS = 17,
    AWAKE_LEVEL = 7,   /* the highest for a thread that runs: 6.4 ms */
    ASLEEP_LEVEL = 10, /* and for one that sleeps, or is signalled again and again: 51 ms */
    SIGNALS_PER_LEVEL = 32,
    PATIENCE_GROWTH = 8,
    LOOKS_PER_PASS = 32, /* a look and its signal take about 10 us, and there are other duties */
};

static struct {
    struct lock lock;
    struct list levels[LEVELS]; /* all in one have the same pause, so each is in order of look_at */
    int64_t count;
    /* The one that the monitor is reading about, without the lock. NULL if that has left since. */
    struct interruptible *in_hand;
    _Atomic int64_t due; /* no look is due before this. 0 if there are no calls */
} interrupter;

void gort__interrupter_add(struct interruptible *call) {
    gort__lock(&interrupter.lock, RANK_M);
    call->notes = (struct call_notes){.look_at = 1, .patience = FIRST_PATIENCE};
    call->restarted.pc = call->last_failed = call->failures = 0;
    gort__list_prepend(&interrupter.levels[0], &call->notes.link);
    interrupter.count++;
    store_relaxed(&interrupter.due, 1);
    gort__unlock(&interrupter.lock, RANK_M);
    /* Its exchange publishes `due` to the pass that it causes. */
    gort__note_wake(&gort__sched.monitor_note);
}

void gort__interrupter_remove(struct interruptible *call) {
    gort__lock(&interrupter.lock, RANK_M);
    gort__list_remove(&interrupter.levels[call->notes.level], &call->notes.link);
    interrupter.count--;
    if (interrupter.in_hand == call) {
        interrupter.in_hand = NULL;
    }
    bool signalled = call->notes.signals > 0;
    gort__unlock(&interrupter.lock, RANK_M);
    store_relaxed(&call->result, SIGNAL_RESULT_NONE);
    if (signalled) {
        gort__os_thread_id(); /* any system call will do */
    }
}

/* ---- When to look ---- */

/* If none is due, returns NULL and notes when one will be. */
static struct interruptible *first_due_locked(int64_t now) {
    GORT_ASSERT(gort__lock_held(&interrupter.lock, RANK_M));
    struct interruptible *first = NULL;
    for (int level = 0; level < LEVELS; level++) {
        struct link *link = interrupter.levels[level].first;
        struct interruptible *call =
            link ? CONTAINER_OF(link, struct interruptible, notes.link) : NULL;
        if (call && (!first || call->notes.look_at < first->notes.look_at)) {
            first = call;
        }
    }
    store_relaxed(&interrupter.due, first ? first->notes.look_at : 0);
    return first && first->notes.look_at <= now ? first : NULL;
}

/* The time is rounded, so that one pass serves many calls. */
static void look_again_locked(struct call_notes *notes, int64_t now, unsigned wanted, int highest) {
    GORT_ASSERT(gort__lock_held(&interrupter.lock, RANK_M));
    while (highest < LEVELS - 1 && SHORTEST_PAUSE << highest < interrupter.count * TIME_PER_CALL) {
        highest++;
    }
    gort__list_remove(&interrupter.levels[notes->level], &notes->link);
    notes->level = wanted < (unsigned)highest ? (int)wanted : highest;
    int64_t pause = SHORTEST_PAUSE << notes->level;
    notes->look_at = now + pause - now % (pause / 2);
    gort__list_append(&interrupter.levels[notes->level], &notes->link);
}

/* ---- What to do ---- */

struct sight {
    int64_t now, used;
    enum os_doing doing;
    struct arch_call call;
};

/* What to say once the lock has been released. */
struct trouble {
    enum { TROUBLE_NONE, TROUBLE_LEFT_ALONE, TROUBLE_UNHEARD, TROUBLE_HANDLER, TROUBLE_TSAN } kind;
    char name[sizeof interrupter.in_hand->left_alone_for];
};

/* Whether a thread that has run is in another wait than the one that was last signalled. Where the
 * kernel will not say, it is if it has woken since it went back to sleep. */
static bool has_moved_on(const struct interruptible *call, const struct sight *sight) {
    const struct arch_call *last = &call->target;
    if (!gort__os_call_is_known(&sight->call)) {
        return call->notes.rest == NOTED_WOKEN;
    }
    return sight->call.pc != last->pc || sight->call.sp != last->sp ||
           sight->call.arguments[0] != last->arguments[0];
}

/* While the last signal is pending, it is only sent again. */
static void send_locked(struct interruptible *call, enum signal_result last,
                        const struct sight *sight, struct trouble *trouble) {
    GORT_ASSERT(gort__lock_held(&interrupter.lock, RANK_M));
    bool has_lasted =
        ++call->notes.signals > SIGNALS_PER_LEVEL || call->notes.patience >= WARNING_PATIENCE;
    if (last == SIGNAL_RESULT_LEFT_ALONE && has_lasted && call->left_alone_for[0]) {
        trouble->kind = TROUBLE_LEFT_ALONE;
        memcpy(trouble->name, call->left_alone_for, sizeof trouble->name);
    } else if (last == SIGNAL_RESULT_PENDING && has_lasted) {
        trouble->kind = TROUBLE_UNHEARD;
    }
    if (last != SIGNAL_RESULT_PENDING) {
        call->target = sight->call;
        store_release(&call->result, SIGNAL_RESULT_PENDING);
    }
    /* That tool runs a handler late, and on a copy of the registers. */
    if (__tsan_acquire) {
        trouble->kind = TROUBLE_TSAN;
    } else if (!gort__signals_send_to(call->thread_id)) {
        trouble->kind = TROUBLE_HANDLER;
    }
}

/* Returns whether it has sent a signal. */
static bool act_locked(struct interruptible *call, const struct sight *sight,
                       struct trouble *trouble) {
    GORT_ASSERT(gort__lock_held(&interrupter.lock, RANK_M));
    struct call_notes *notes = &call->notes;
    bool has_run = sight->used != notes->used;
    notes->used = sight->used;
    if (has_run && notes->rest == NOTED_ASLEEP) {
        notes->rest = NOTED_WOKEN;
    }
    if (sight->doing == OS_RUNNING) {
        return false;
    }
    enum signal_result last = load_acquire(&call->result);
    bool is_dealt_with = last == SIGNAL_RESULT_LEFT_ALONE || last == SIGNAL_RESULT_PENDING;
    bool is_new =
        is_dealt_with ? notes->rest != NOTED_ASLEEP && has_moved_on(call, sight) : has_run;
    bool is_doubted = sight->now >= notes->doubt_at;
    if (is_new || is_doubted) {
        notes->patience = is_new ? FIRST_PATIENCE : notes->patience * PATIENCE_GROWTH;
        notes->doubt_at = sight->now + notes->patience;
    }
    bool sends = sight->doing == OS_WAITING && (!is_dealt_with || is_new || is_doubted);
    notes->rest = sends ? NOTED_STIRRED : NOTED_ASLEEP;
    if (sends) {
        send_locked(call, last, sight, trouble);
    }
    return sends;
}

static void report(const struct trouble *trouble) {
    static const char *const causes[] = {
        [TROUBLE_UNHEARD] = "a thread blocks gort's signal, or is in a wait that no signal ends",
        [TROUBLE_HANDLER] = "the handler of gort's signal has been replaced",
        [TROUBLE_TSAN] = "the program runs under ThreadSanitizer",
    };
    static unsigned reported = 1U << TROUBLE_NONE;
    if (reported >> trouble->kind & 1) {
        return;
    }
    reported |= 1U << trouble->kind;
    if (trouble->kind == TROUBLE_LEFT_ALONE) {
        gort__warn("gort_call_cancellable leaves a wait in %s to end by itself, since an error "
                   "there could end the process, lose output or be ignored",
                   trouble->name);
    } else {
        gort__warn("gort_call_cancellable cannot interrupt system calls: %s",
                   causes[trouble->kind]);
    }
}

/* Returns false if no look was due. */
static bool look_at_one(int64_t now) {
    gort__lock(&interrupter.lock, RANK_M);
    struct interruptible *call = interrupter.in_hand = first_due_locked(now);
    int thread_id = call ? call->thread_id : 0;
    struct call_notes before = call ? call->notes : (struct call_notes){0};
    gort__unlock(&interrupter.lock, RANK_M);
    if (!call) {
        return false;
    }
    struct sight sight = {.now = now, .used = gort__os_thread_cpu_time(thread_id)};
    bool is_unchanged =
        before.rest == NOTED_ASLEEP && sight.used == before.used && now < before.doubt_at;
    sight.doing = is_unchanged ? OS_ASLEEP : gort__os_thread_doing(thread_id, &sight.call);

    struct trouble trouble = {0};
    gort__lock(&interrupter.lock, RANK_M);
    if (interrupter.in_hand == call) {
        struct call_notes *notes = &call->notes;
        if (!is_unchanged && act_locked(call, &sight, &trouble)) {
            look_again_locked(notes, now, notes->signals / SIGNALS_PER_LEVEL, ASLEEP_LEVEL);
        } else {
            look_again_locked(notes, now, (unsigned)notes->level + 1,
                              sight.doing == OS_RUNNING ? AWAKE_LEVEL : ASLEEP_LEVEL);
        }
    }
    gort__unlock(&interrupter.lock, RANK_M);
    report(&trouble);
    return true;
}

static int64_t tick(struct g *self, int64_t now, bool idle) {
    (void)self, (void)idle;
    int64_t due = load_relaxed(&interrupter.due);
    if (due != 0 && due <= now) {
        for (int looks = 0; looks < LOOKS_PER_PASS && look_at_one(now); looks++) {
        }
        due = load_relaxed(&interrupter.due);
    }
    return due == 0 ? NEVER : due;
}

const struct service gort__interrupter_service = {.tick = tick};
