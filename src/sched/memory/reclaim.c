/* reclaim.c: the sweep, which the monitor makes a little at a time.
 *
 * Each sweep trims the free stacks that nobody has wanted since the last, walks every G, and unmaps
 * what is left over. A G that is parked is marked as seen. Resuming clears the marks, so one that
 * is still marked at the next sweep has been parked all along, and is packed or shrunk. The hot
 * paths keep no account of any of this. Sweeps end when one leaves nothing for the next and no
 * goroutine has run since.
 *
 * A stack that is in constant use, by one goroutine or by a series, is never caught that way. If it
 * is large it could keep megabytes from one deep call for ever. So each sweep marks a few of those
 * to be trimmed, which is done by the thread that next resumes one, and so needs no hold. */
#include "sched/memory/reclaim.h"

#include "base/options.h"
#include "os/memory.h"
#include "os/pages.h"
#include "sched/memory/guards.h"
#include "sched/memory/hold.h"
#include "sched/memory/pack.h"
#include "sched/memory/pack_early.h"
#include "sched/state/cache.h"

enum {
    SLICES_BETWEEN_SWEEPS = 100, /* a second, unless GORT_DEBUG changes the slice */
    SLICES_WHEN_SHORT = 10,      /* the same, once address space has run out */
    REST_PER_G = 1000,           /* in ns: keeps merely walking to about 1% of a core */
    GS_PER_STEP = 256,
    SWEEPS_BETWEEN_TRIMS = 8, /* of one stack */
};

#define TICK_BUDGET (250 * MICROSECOND)

enum phase { RESTING, TRIMMING, WALKING, UNMAPPING_BLOCKS, UNMAPPING_GAPS };

/* The monitor's. */
static struct sweep {
    enum phase phase;
    size_t number;
    int64_t due;       /* of the next step */
    uint64_t activity; /* as the last sweep began */
    bool unfinished;   /* that sweep left something for the next */
    bool repacks;
    struct stack_cursor cursor;
    int64_t walked;
} sweep;

/* Parked Gs that the monitor holds, and whose system calls it makes together. */
struct batch {
    struct g *packing[PACK_BATCH], *shrinking[PACK_BATCH];
    struct iovec unused[PACK_BATCH];
    size_t packing_count, shrinking_count;
    size_t size; /* of all their stacks */
};

/* The whole pages below sp. Discarding them costs less than asking whether they are in memory. */
static bool find_unused(const struct g *g, unsigned marks, const char *sp, struct iovec *unused) {
    const struct stack *stack = marks & G_MARK_OPAQUE ? NULL : gort__segment_holding(g, sp);
    if (stack) {
        char *bottom = gort__stack_bottom(stack);
        size_t page = gort__os_page_size();
        *unused = (struct iovec){bottom, (size_t)(sp - bottom) / page * page};
    }
    return stack != NULL;
}

/* Discards the pages below g's frames, apart from as much as a small stack has, which is likely to
 * be wanted again. A P that is never idle also gives up its cache here, so that the stacks which it
 * does not need can be freed. */
static void trim(const struct g *g, unsigned marks) {
    struct iovec unused;
    if (find_unused(g, marks, load_relaxed(&g->sp), &unused) && unused.iov_len > STACK_SMALL_SIZE) {
        gort__os_discard(unused.iov_base, unused.iov_len - STACK_SMALL_SIZE);
    }
    gort__cache_flush(load_relaxed(&gort__current_m()->p));
}

void gort__reclaim_undo(struct g *g) {
    unsigned marks = gort__await_holder(g);
    if (marks & G_MARK_UNGUARDED) {
        gort__guard_for_run(g);
    }
    if (marks & G_MARK_TRIM) {
        trim(g, marks);
    }
    if (marks & G_MARK_PACKED) {
        gort__unpack(g);
        /* One that wakes often must not be packed for every wait. */
        int64_t waited = gort__os_now() - g->waiting_since;
        gort__pack_early_note(g, waited >= SLICES_BETWEEN_SWEEPS * gort__options.slice_ns);
    } else if ((marks & G_MARK_COLD) && g->private_stack) {
        gort__pack_early_note(g, true);
    }
}

static void visit(struct g *g, struct batch *batch) {
    uint8_t marks = load_relaxed(&g->marks);
    if (sweep.repacks && (marks & G_MARK_PACKED)) {
        gort__repack(g);
    }
    if (marks & (G_MARK_PACKED | G_MARK_SWEPT)) {
        return;
    }
    const char *sp = marks & G_MARK_SEEN ? gort__hold_parked(g) : NULL;
    if (!sp) {
        /* A G that has woken meanwhile is at worst shrunk early. */
        atomic_fetch_or(&g->marks, G_MARK_SEEN);
        sweep.unfinished = true;
    } else if (gort__may_pack(g, sp)) {
        batch->size += gort__stack_size(&g->stack);
        batch->packing[batch->packing_count++] = g;
    } else if (find_unused(g, atomic_load(&g->marks), sp, &batch->unused[batch->shrinking_count])) {
        batch->size += batch->unused[batch->shrinking_count].iov_len;
        batch->shrinking[batch->shrinking_count++] = g;
    } else {
        gort__let_go(g, G_MARK_SWEPT);
    }
}

static bool is_due_for_trim(const struct g *g) {
    return ((uintptr_t)g / STACK_RECORD_SIZE + sweep.number) % SWEEPS_BETWEEN_TRIMS == 0 &&
           gort__stack_limit(&g->stack) > STACK_SMALL_SIZE &&
           !(load_relaxed(&g->marks) & (G_MARK_PACKED | G_MARK_SWEPT | G_MARK_TRIM));
}

static void finish(const struct batch *batch) {
    gort__pack(batch->packing, batch->packing_count);
    gort__os_advise(PAGES_DISCARD, batch->unused, batch->shrinking_count);
    for (size_t i = 0; i < batch->shrinking_count; i++) {
        gort__let_go(batch->shrinking[i], G_MARK_SWEPT);
    }
}

static bool is_full(const struct batch *batch) {
    return batch->packing_count + batch->shrinking_count == PACK_BATCH ||
           batch->size >= MOST_DISCARDED_AT_ONCE;
}

/* Returns false at the end of the walk. */
static bool walk_some(void) {
    struct batch batch = {0};
    struct g *g = NULL;
    for (int i = 0;
         i < GS_PER_STEP && !is_full(&batch) && (g = (struct g *)gort__stack_next(&sweep.cursor));
         i++) {
        sweep.walked++;
        enum g_state state = gort__g_state(g);
        if (state == G_WAITING) {
            visit(g, &batch);
        }
        if (is_due_for_trim(g)) {
            atomic_fetch_or(&g->marks, G_MARK_TRIM);
        }
        sweep.unfinished |= state == G_RUNNING; /* it may park or end with no switch to show it */
    }
    finish(&batch);
    return g != NULL;
}

static int64_t rest_length(void) {
    int slices = gort__stacks_were_refused() ? SLICES_WHEN_SHORT : SLICES_BETWEEN_SWEEPS;
    int64_t usual = slices * gort__options.slice_ns;
    return usual > REST_PER_G * sweep.walked ? usual : REST_PER_G * sweep.walked;
}

static void go_on_to(enum phase phase) {
    sweep.phase = phase;
    sweep.cursor = (struct stack_cursor){0};
}

static void step(void) {
    if (sweep.phase == TRIMMING && !gort__stacks_trim()) {
        sweep.repacks = gort__slabs_became_sparse();
        go_on_to(WALKING);
    } else if (sweep.phase == WALKING && !walk_some()) {
        gort__pack_pause();
        gort__sched_lock();
        gort__flush_idle_caches_locked();
        gort__sched_unlock();
        sweep.unfinished |= gort__stacks_age();
        go_on_to(UNMAPPING_BLOCKS);
    } else if (sweep.phase == UNMAPPING_BLOCKS &&
               !gort__stacks_unmap(&sweep.cursor, UNMAP_BLOCKS)) {
        go_on_to(UNMAPPING_GAPS);
    } else if (sweep.phase == UNMAPPING_GAPS && !gort__stacks_unmap(&sweep.cursor, UNMAP_GAPS)) {
        go_on_to(RESTING);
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
            sweep =
                (struct sweep){.phase = TRIMMING, .number = sweep.number + 1, .activity = latest};
        }
    }
    if (now < sweep.due) {
        return sweep.due;
    }
    now = gort__os_now();
    int64_t start = now;
    for (; sweep.phase != RESTING && now - start < TICK_BUDGET; now = gort__os_now()) {
        step();
    }
    /* While goroutines run, take at most a quarter of a core from them. A step seems long if
     * the process was stopped during it. */
    int64_t pause = idle ? 0 : gort__earlier(3 * (now - start), rest_length());
    sweep.due = now + (sweep.phase == RESTING ? rest_length() : pause);
    return sweep.due;
}

static void stop(void) {
    gort__pack_stop();
    gort__pack_early_stop();
    gort__guard_hand_reset();
    sweep = (struct sweep){0};
}

const struct service gort__reclaim_service = {.stop = stop, .tick = tick};
