/* parallel.h: which tasks may be taken, how large a loop's pieces are, and who works on them. */
#ifndef GORT_SCHED_POLICY_PARALLEL_H
#define GORT_SCHED_POLICY_PARALLEL_H

#include "sched/policy/lane.h"

/* How long a joiner whose P has nothing else to do looks for the end of its task before it parks.
 * Parking would move it to the helper's core, away from its cache. */
#define JOIN_PATIENCE (10 * MICROSECOND)
/* How long a helper waits for its forker's next task. Being woken again would take half as long. */
#define LINGER_TIME (100 * MICROSECOND)
/* Between its looks, each of which costs the forker a cache miss. */
#define LINGER_PERIOD (MICROSECOND / 2)
/* A thousand times what it costs to take a piece, and far below a slice. */
#define PIECE_TIME (50 * MICROSECOND)
/* Between an extra worker's looks at the others. Each look may cost one of them its P. */
#define FIRST_EXTRA_WAIT MILLISECOND
#define LONGEST_EXTRA_WAIT (64 * MILLISECOND)

enum {
    /* A binary tree of depth d then takes a lock at about d^4 / 24 of its nodes. */
    SHARED_TASKS = 4,
    PIECE_GROWTH = 8,   /* from one piece to the next, at most */
    PIECES_EACH = 16,   /* for a worker, at least, in case the items still to come are slower */
    EXTRA_WORKERS = 128 /* of a loop, beyond one for each P */
};

/* ---- Tasks ---- */

/* A shared task can be taken at once, but costs its forker a lock. A private one costs the forker
 * nothing, and its taker a barrier in every thread. The oldest are likely to be the largest, so a
 * few of those are kept shared. Returns how many more to share. */
static inline size_t gort__tasks_to_share(size_t shared, size_t hidden) {
    size_t lacking = shared < SHARED_TASKS ? SHARED_TASKS - shared : 0;
    size_t wanted = lacking > 0 && hidden / 2 > lacking ? hidden / 2 : lacking;
    return wanted < hidden ? wanted : hidden;
}

/* How many idle Ps a helper wakes when it takes a task and leaves more. Both it and its forker are
 * likely to fork again, and one wake-up after another would take 64 Ps half a millisecond. */
static inline int gort__wakes_for_tasks(int idle, int spinning, int busy) {
    return spinning < busy ? (idle < 2 ? idle : 2) : 0;
}

/* Whether a helper that has run out of tasks waits for more, on a P that has nothing else to do.
 * `gap` is how long the deque last stayed empty. Only a program that alternates between short
 * serial and parallel phases pays for the wait. */
static inline bool gort__helper_lingers(int64_t gap) {
    return gap < 2 * LINGER_TIME;
}

/* Whether one that waits takes a task. A lone one that is new since its last look may be about to
 * be joined. */
static inline bool gort__is_worth_taking(size_t shared, bool has_forked_since) {
    return shared > 1 || (shared == 1 && !has_forked_since);
}

/* ---- Loops ---- */

/* The size of a worker's next piece, when its last had `items` of the loop's `count`. */
static inline size_t gort__next_piece(size_t items, int64_t took, size_t count, size_t workers) {
    enum { PARTS = 256 };
    size_t parts =
        (size_t)gort__earlier(PARTS * PIECE_TIME / (took + 1), (int64_t)PARTS * PIECE_GROWTH);
    size_t most = count / (PIECES_EACH * (workers > 2 ? workers : 2));
    size_t size = 0;
    size = __builtin_mul_overflow(items, parts, &size) || size / PARTS > most ? most : size / PARTS;
    return size > 0 ? size : 1;
}

/* Of those that another worker has not begun. The last one too: that worker may be long. */
static inline size_t gort__items_to_steal(size_t left) {
    return left - left / 2;
}

/* Workers are numbered from the caller's 0. One for each P is started by a binary tree, and extra
 * ones by a chain from the last of those. Returns how many this one starts, from number *first on.
 */
static inline size_t gort__child_workers_of(size_t number, size_t procs, size_t most,
                                            size_t *first) {
    bool is_in_tree = number + 1 < procs;
    size_t end = is_in_tree ? 2 * number + 3 : number + 2;
    end = is_in_tree && end > procs ? procs : end;
    end = end < most ? end : most;
    *first = is_in_tree ? 2 * number + 1 : number + 1;
    return end > *first ? end - *first : 0;
}

/* An extra one stands in for a worker that has parked or blocked. If it did so for one that is only
 * preempted, a loop of long items would come to have all of them under way at once. */
static inline bool gort__extra_worker_may_start(size_t computing, size_t procs) {
    return computing < procs;
}

#endif
