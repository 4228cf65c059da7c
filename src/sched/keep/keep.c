/* keep.c: ties a G to its thread when its stack calls for that, unties it when it runs again, and
 * counts such Gs for gort_read_stats. */
#include "sched/keep/keep.h"

#include <string.h>

#include "os/images.h"
#include "sched/keep/exceptions.h"
#include "sched/keep/look.h"
#include "sched/state/sched.h"

/* A tenth of the default limit on threads. */
enum { WORTH_A_WARNING = 1000 };

/* A kept G takes sched.lock at every park, so it can afford to write these. */
static struct {
    OWN_CACHE_LINE _Atomic uint64_t now, so_far;
    _Atomic bool warned;
} kept;

/* Not inlined, so that its frame is too simple for its record to be copied. */
SIM_REPLACES NOINLINE void gort__keep_consider(struct g *self) {
    if (!self->m) {
        return;
    }
    enum safety safety = gort__known_safe_follow(__builtin_frame_address(0), MOST_FRAMES_FOLLOWED);
    if (safety == ALL_KNOWN_SAFE) {
        return;
    }
    struct finding finding = safety == TOO_MANY_FRAMES ? (struct finding){.cause = KEEP_FOR_DEPTH}
                                                       : gort__look_beneath(self);
    if (!finding.is_complete) {
        atomic_fetch_or(&self->marks, G_MARK_OPAQUE);
    }
    if (self->tied) {
        return;
    }
    if (finding.cause == KEEP_NOT && gort__exceptions_hold_thread()) {
        finding = (struct finding){.cause = KEEP_FOR_EXCEPTION};
    }
    if (finding.cause != KEEP_NOT) {
        self->m->keeping.cause = finding.cause;
        self->m->keeping.address = finding.address;
        gort__update_tie(self);
    }
}

static const char *keeper_name(const struct keeping *keeping) {
    static const char *const names[] = {
        [KEEP_NOT] = "a pthread lock",
        [KEEP_FOR_OBJECT] = "a library",
        [KEEP_FOR_UNKNOWN_CODE] = "generated code",
        [KEEP_FOR_FOREIGN_STACK] = "a coroutine",
        [KEEP_FOR_DEPTH] = "deep recursion",
        [KEEP_FOR_EXCEPTION] = "a C++ exception",
    };
    struct os_image image;
    if (keeping->cause == KEEP_FOR_OBJECT && gort__os_image_at(keeping->address - 1, &image)) {
        const char *slash = strrchr(image.path, '/');
        return slash ? slash + 1 : image.path;
    }
    return names[keeping->cause];
}

static void warn(void) {
    struct keep_census census;
    gort__keep_census(&census);
    gort__warn("%d parked goroutines each keep a thread, most of them for %s; see "
               "keeping.md in the manual",
               WORTH_A_WARNING, census.chief);
}

void gort__keep_begin(struct g *self) {
    struct m *m = self->m;
    struct keeping *keeping = &m->keeping;
    if ((keeping->cause == KEEP_NOT && keeping->owned_locks == 0) ||
        gort__g_state(self) == G_DEAD) {
        return;
    }
    /* First, so that whoever reads that figure in gort_read_stats has been warned. */
    if (atomic_fetch_add(&kept.now, 1) + 1 == WORTH_A_WARNING &&
        !atomic_exchange(&kept.warned, true)) {
        warn();
    }
    const char *name = keeper_name(keeping);
    gort__lock(&m->lock, RANK_M);
    gort__format(keeping->keeper, sizeof keeping->keeper, "%s", name);
    keeping->serial = atomic_fetch_add(&kept.so_far, 1) + 1;
    keeping->is_waiting = true;
    gort__unlock(&m->lock, RANK_M);
    if (gort__os_images_lag()) { /* the creator may take the loader's lock, and we may not */
        gort__note_wake(&gort__sched.creator_note);
    }
}

void gort__keep_end(struct g *self) {
    struct m *m = self->m;
    if (m->keeping.is_waiting) {
        gort__lock(&m->lock, RANK_M);
        m->keeping.is_waiting = false;
        gort__unlock(&m->lock, RANK_M);
        atomic_fetch_sub(&kept.now, 1);
    }
    m->keeping.cause = KEEP_NOT;
    gort__update_tie(self);
}

/* ---- Counting ---- */

/* Any keeper beyond so many is left out. */
enum { MOST_KEEPERS = 16 };

struct keeper_count {
    uint64_t count;
    char keeper[KEEPER_SIZE];
};

static void add_to_counts(struct keeper_count *counts, const char *keeper) {
    for (struct keeper_count *entry = counts; entry < counts + MOST_KEEPERS; entry++) {
        if (entry->count == 0 || strcmp(entry->keeper, keeper) == 0) {
            memcpy(entry->keeper, keeper, KEEPER_SIZE);
            entry->count++;
            return;
        }
    }
}

NOINLINE void gort__keep_census(struct keep_census *census) {
    *census = (struct keep_census){.so_far = atomic_load(&kept.so_far)};
    if (census->so_far == 0) {
        return;
    }
    struct keeper_count counts[MOST_KEEPERS] = {0};
    uint64_t latest = 0;
    FOR_EACH_M(m) {
        gort__lock(&m->lock, RANK_M);
        if (m->keeping.is_waiting) {
            census->now++;
            add_to_counts(counts, m->keeping.keeper);
        }
        if (m->keeping.serial > latest) {
            latest = m->keeping.serial;
            memcpy(census->chief, m->keeping.keeper, KEEPER_SIZE);
        }
        gort__unlock(&m->lock, RANK_M);
    }
    uint64_t most = 0;
    for (size_t i = 0; i < MOST_KEEPERS; i++) {
        if (counts[i].count > most) {
            most = counts[i].count;
            memcpy(census->chief, counts[i].keeper, KEEPER_SIZE);
        }
    }
}

void gort__keep_forget(void) {
    atomic_store(&kept.so_far, 0);
    atomic_store(&kept.warned, false);
}
