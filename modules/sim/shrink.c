/* shrink.c: delta debugging (Zeller and Hildebrandt, TSE 2002) over a run's choices. It leaves out
 * ever smaller parts of each kind, and keeps a part out if the run still fails in the same way. */
#include "shrink.h"

#include <string.h>

#include "libc.h"
#include "trials.h"

enum {
    /* Of one kind, in a line that somebody has to copy. With more, the kind is left to the seed. */
    MOST_LISTED = 48,
    CONTROL_SEEDS = 12,
    SUSPICIOUS_EXCESS = 3,
};

static struct {
    uint64_t seed, most_steps;
    signature wanted;
    int64_t deadline;
    size_t found[CHOICE_KINDS];
    bool is_reporting;
} goal;

/* `best` is in the order in which its choices are made. */
static struct script best, candidate;

const struct shrinking *gort__sim_shrinking(void) {
    static const struct shrinking shrinking = {goal.found, best.tally};
    return goal.is_reporting ? &shrinking : NULL;
}

static bool has_time(void) {
    return gort__sim_real_now() < goal.deadline;
}

/* The choices that took effect may be fewer still than those that were asked for. */
static bool improves(void) {
    const struct trial *trial = gort__sim_trial(goal.seed, &candidate, goal.most_steps, false);
    if (trial->signature != goal.wanted || trial->record.count == MOST_CHOICES) {
        return false;
    }
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        if (trial->record.tally[kind] > best.tally[kind]) {
            return false; /* it has lasted longer, and so met more */
        }
    }
    best.kinds = candidate.kinds;
    best.count = 0;
    for (size_t i = 0; i < trial->record.count; i++) {
        if (best.kinds >> trial->record.choices[i].kind & 1) {
            best.choices[best.count++] = trial->record.choices[i];
        }
    }
    memcpy(best.tally, trial->record.tally, sizeof best.tally);
    return true;
}

static bool improves_without(enum choice_kind kind, size_t first, size_t end) {
    candidate.kinds = best.kinds;
    candidate.count = 0;
    for (size_t i = 0, number = 0; i < best.count; i++) {
        bool is_out = best.choices[i].kind == kind && number >= first && number < end;
        number += best.choices[i].kind == kind;
        if (!is_out) {
            candidate.choices[candidate.count++] = best.choices[i];
        }
    }
    return improves();
}

/* From the end backwards, so that what has changed is behind. Returns whether any has gone. */
static bool shrink_kind(enum choice_kind kind) {
    const size_t *count = &best.tally[kind], before = *count;
    for (size_t size = before; size > 0 && *count <= size * MOST_LISTED * 2;
         size = size == 1 ? 0 : ((size < *count ? size : *count) + 1) / 2) {
        for (size_t end = *count; end > 0 && has_time(); end = end < *count ? end : *count) {
            size_t first = end > size ? end - size : 0;
            improves_without(kind, first, end);
            end = first;
        }
    }
    return *count < before;
}

/* ---- The test's own faults ---- */

static int control_failures(unsigned kinds_left_out) {
    int failures = 0;
    for (uint64_t i = 1; i <= CONTROL_SEEDS && has_time(); i++) {
        candidate.kinds = kinds_left_out;
        candidate.count = 0;
        failures += gort__sim_trial(goal.seed + i, &candidate, goal.most_steps, false)->signature ==
                    goal.wanted;
    }
    return failures;
}

/* A test may count on its faults, as one does that expects a dial to time out. Without them it
 * fails for a reason of its own, which shows in other seeds too. Returns the kinds for which so. */
static unsigned faults_counted_on(void) {
    unsigned kinds = 0;
    int usual = -1;
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        if (goal.found[kind] > 0) {
            usual = usual < 0 ? control_failures(0) : usual;
            kinds |= (unsigned)(control_failures(1U << kind) >= usual + SUSPICIOUS_EXCESS) << kind;
        }
    }
    return kinds;
}

/* ---- The whole search ---- */

/* Starts again from the seed's own run, with a script for `kinds`. */
static bool start(unsigned kinds) {
    const struct trial *trial = gort__sim_trial(goal.seed, NULL, UINT64_MAX, false);
    if (trial->signature != goal.wanted) {
        return false;
    }
    goal.most_steps = 4 * trial->steps + 10000;
    memcpy(goal.found, trial->record.tally, sizeof goal.found);
    memcpy(best.tally, trial->record.tally, sizeof best.tally);
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        best.faults[kind] = candidate.faults[kind] = goal.found[kind];
    }
    memcpy(candidate.choices, trial->record.choices,
           trial->record.count * sizeof *candidate.choices);
    candidate.count = trial->record.count;
    candidate.kinds = kinds;
    return improves();
}

/* Returns the kinds that are still too many to list. */
static unsigned shrink_all(void) {
    unsigned too_long = 0;
    for (bool again = true; again;) {
        again = false;
        too_long = 0;
        for (enum choice_kind kind = 0; kind < CHOICE_KINDS; kind++) {
            if (best.kinds >> kind & 1) {
                again |= shrink_kind(kind);
                too_long |= (unsigned)(best.tally[kind] > MOST_LISTED) << kind;
            }
        }
    }
    return too_long;
}

static bool is_simpler(void) {
    for (int kind = 0; kind < CHOICE_KINDS; kind++) {
        if (best.tally[kind] != goal.found[kind]) {
            return best.tally[kind] < goal.found[kind];
        }
    }
    return false;
}

bool gort__sim_shrink(uint64_t seed, signature wanted, int64_t deadline) {
    goal.seed = seed;
    goal.wanted = wanted;
    goal.deadline = deadline;
    if (!start(ALL_KINDS)) {
        return false;
    }
    best.kinds &= ~faults_counted_on();
    if (best.kinds != ALL_KINDS && !start(best.kinds)) {
        return false;
    }
    for (unsigned too_long;;) {
        goal.deadline =
            deadline - (deadline - gort__sim_real_now()) / 3; /* the rest is for a new start */
        too_long = shrink_all();
        if (too_long == 0) {
            break;
        }
        if (!start(best.kinds & ~too_long)) {
            return false;
        }
    }
    goal.is_reporting = true;
    return is_simpler() && gort__sim_trial(seed, &best, UINT64_MAX, true)->has_reported;
}
