/* reclaim.c: the sweep, which the monitor makes a little at a time.
 *
 * Each sweep trims the free stacks that nobody has wanted since the last, and then walks every G.
 * One that is parked is marked as seen. Resuming clears the marks, so one that is still marked at
 * the next sweep has been parked all along, and is packed or shrunk. The hot paths keep no account
 * of any of this. Sweeps end when one leaves nothing for the next and no goroutine has run
 * since. */
#include "sched/memory/reclaim.h"

#include "base/options.h"
#include "os/memory.h"
#include "os/pages.h"
#include "sched/memory/pack.h"
#include "sched/state/sched.h"

enum {
    G_MARK_SWEPT = 16, /* it has given back what it can, and has not run since */
    G_MARKS_BUSY = G_MARK_SCAN | G_MARK_COPYSTACK,
};

enum {
    SLICES_BETWEEN_SWEEPS = 100, /* a second, unless GORT_DEBUG changes the slice */
    REST_PER_G = 1000,           /* in ns: keeps merely walking to about 1% of a core */
    GS_PER_STEP = 256,
};

#define TICK_BUDGET (250 * MICROSECOND)

enum phase { RESTING, TRIMMING, WALKING };

/* The monitor's. */
static struct sweep {
    enum phase phase;
    int64_t due;       /* of the next step */
    uint64_t activity; /* as the last sweep began */
    bool unfinished;   /* that sweep left something for the next */
    struct stack_cursor cursor;
    int64_t walked;
} sweep;

/* Parked Gs that the monitor has marked as busy, and whose system calls it makes together. */
struct batch {
    struct g *packing[PACK_BATCH], *shrinking[PACK_BATCH];
    struct iovec unused[PACK_BATCH];
    size_t packing_count, shrinking_count;
};

void gort__reclaim_settle(struct g *g) {
    /* Acquire: pairs with let_go(). A mark that is set after the exchange finds g awake. */
    uint8_t marks = load_acquire(&g->marks);
    for (unsigned round = 0;
         (marks & G_MARKS_BUSY) || !atomic_compare_exchange_strong(&g->marks, &marks, 0);) {
        gort__back_off(&round);
        marks = load_acquire(&g->marks);
    }
    if (marks & G_MARK_PACKED) {
        gort__unpack(g);
    }
}

/* Nobody else changes the marks while one of them is a busy one. */
static void let_go(struct g *g, unsigned marks) {
    store_release(&g->marks, (uint8_t)marks);
}

/* Keeps g from being resumed if it has just these marks and is parked. Returns its sp, or NULL. */
static const char *hold(struct g *g, uint8_t marks, unsigned busy) {
    if (!atomic_compare_exchange_strong(&g->marks, &marks, (uint8_t)(marks | busy))) {
        return NULL;
    }
    gort__racy();
    const char *sp = atomic_load(&g->state) == G_WAITING ? atomic_load(&g->sp) : NULL;
    /* A G that ends its own wait does not look at its marks, and may even have ended since. */
    if (!sp || atomic_load(&g->state) != G_WAITING) {
        let_go(g, 0);
        return NULL;
    }
    return sp;
}

/* Whether the frames from sp up fill under a quarter of the touched pages, and the rest. */
static bool find_unused(const struct g *g, const char *sp, struct iovec *unused) {
    const struct stack *stack = gort__segment_holding(g, sp);
    if (!stack) {
        return false;
    }
    char *bottom = gort__stack_bottom(stack);
    size_t page = gort__os_page_size();
    *unused = (struct iovec){bottom, (size_t)(sp - bottom) / page * page};
    size_t spare = gort__os_resident_size(bottom, unused->iov_len);
    size_t touched = spare + gort__stack_size(stack) - unused->iov_len;
    return spare > 0 && (size_t)(stack->top - sp) < touched / 4;
}

static void visit(struct g *g, struct batch *batch) {
    uint8_t marks = load_relaxed(&g->marks);
    if (marks == 0) {
        /* A G that has woken meanwhile is at worst shrunk early. */
        atomic_compare_exchange_strong(&g->marks, &marks, G_MARK_SEEN);
        sweep.unfinished = true;
        return;
    }
    const char *sp = marks == G_MARK_SEEN ? hold(g, marks, G_MARK_SCAN) : NULL;
    if (!sp) {
        return;
    }
    if (gort__pack_save(g, sp)) {
        store_relaxed(&g->marks, G_MARK_COPYSTACK);
        batch->packing[batch->packing_count++] = g;
    } else if (find_unused(g, sp, &batch->unused[batch->shrinking_count])) {
        batch->shrinking[batch->shrinking_count++] = g;
    } else {
        let_go(g, G_MARK_SWEPT);
    }
}

static void finish(const struct batch *batch) {
    gort__pack_seal(batch->packing, batch->packing_count);
    for (size_t i = 0; i < batch->packing_count; i++) {
        let_go(batch->packing[i], batch->packing[i]->packed ? G_MARK_PACKED : G_MARK_SWEPT);
    }
    gort__os_advise(PAGES_DISCARD, batch->unused, batch->shrinking_count);
    for (size_t i = 0; i < batch->shrinking_count; i++) {
        let_go(batch->shrinking[i], G_MARK_SWEPT);
    }
}

/* Returns false at the end of the walk. */
static bool walk_some(void) {
    struct batch batch = {0};
    struct g *g = NULL;
    for (int i = 0; i < GS_PER_STEP && batch.packing_count + batch.shrinking_count < PACK_BATCH &&
                    (g = (struct g *)gort__stack_next(&sweep.cursor));
         i++) {
        sweep.walked++;
        enum g_state state = gort__g_state(g);
        if (state == G_WAITING) {
            visit(g, &batch);
        }
        sweep.unfinished |= state == G_RUNNING; /* it may park or end with no switch to show it */
    }
    finish(&batch);
    return g != NULL;
}

static int64_t rest_length(void) {
    int64_t usual = SLICES_BETWEEN_SWEEPS * gort__options.slice_ns;
    return usual > REST_PER_G * sweep.walked ? usual : REST_PER_G * sweep.walked;
}

static void step(void) {
    if (sweep.phase == TRIMMING && !gort__stacks_trim()) {
        sweep.phase = WALKING;
    } else if (sweep.phase == WALKING && !walk_some()) {
        gort__pack_pause();
        sweep.unfinished |= gort__stacks_age();
        sweep.phase = RESTING;
    }
}

static int64_t tick(struct g *self, int64_t now, bool idle) {
    (void)self;
    if (sweep.phase == RESTING) {
        uint64_t latest = gort__switch_count();
        if (!sweep.unfinished && latest == sweep.activity) {
            return NEVER;
        }
        if (sweep.due == 0) {
            sweep.due = now + rest_length();
        }
        if (now >= sweep.due) {
            sweep = (struct sweep){.phase = TRIMMING, .activity = latest};
        }
    }
    if (now < sweep.due) {
        return sweep.due;
    }
    int64_t start = now;
    for (; sweep.phase != RESTING && now - start < TICK_BUDGET; now = gort__os_now()) {
        step();
    }
    /* While goroutines run, take at most a quarter of a core from them. */
    int64_t pause = idle ? 0 : 3 * (now - start);
    sweep.due = now + (sweep.phase == RESTING ? rest_length() : pause);
    return sweep.due;
}

static void stop(void) {
    gort__pack_pause();
    sweep = (struct sweep){0};
}

const struct service gort__reclaim_service = {.stop = stop, .tick = tick};
