/* lanes.c: adding to, taking from and moving between the first-in, first-out lanes.
 *
 * Each change also updates the hints (`busy`, `length`, `since`), which other threads read without
 * the lock. */
#include "sched/state/lanes.h"

#include "sched/state/held_locks.h"

/* Following a list of Gs that another core has written takes a miss for each. */
enum { MOST_GS_MOVED = 32 };

static void lock(struct lanes *lanes) {
    gort__lock(&lanes->lock, RANK_LANES);
}

static void unlock(struct lanes *lanes) {
    gort__unlock(&lanes->lock, RANK_LANES);
}

static void lock_both(struct lanes *a, struct lanes *b) {
    lock((uintptr_t)a < (uintptr_t)b ? a : b);
    lock((uintptr_t)a < (uintptr_t)b ? b : a);
}

static void unlock_both(struct lanes *a, struct lanes *b) {
    unlock(a);
    unlock(b);
}

static struct newg_fifo *fifo_of(struct lanes *lanes, enum lane lane) {
    return &lanes->newgs[lane - LANE_CALLBACK];
}

ALWAYS_INLINE uint64_t count_locked(struct lanes *lanes, enum lane lane) {
    GORT_ASSERT(gort__lock_held(&lanes->lock, RANK_LANES));
    return lane < LANE_CALLBACK ? lanes->gs[lane].count : fifo_of(lanes, lane)->count;
}

/* These two bring the hints up to date. `since` is that of the oldest added, or the last taken. */

ALWAYS_INLINE void note_added_locked(struct lanes *lanes, enum lane lane, uint64_t count,
                                     int64_t since) {
    GORT_ASSERT(gort__lock_held(&lanes->lock, RANK_LANES));
    if (count > 0) {
        store_relaxed(&lanes->since[lane], gort__earlier(since, gort__lane_since(lanes, lane)));
        store_relaxed(&lanes->busy, load_relaxed(&lanes->busy) | LANE_BIT(lane));
        add_owned(&lanes->length, count);
    }
}

ALWAYS_INLINE void note_taken_locked(struct lanes *lanes, enum lane lane, uint64_t count,
                                     int64_t since) {
    add_owned(&lanes->length, -count);
    store_relaxed(&lanes->since[lane], since);
    if (count_locked(lanes, lane) == 0) {
        store_relaxed(&lanes->busy, load_relaxed(&lanes->busy) & ~LANE_BIT(lane));
    }
}

enum lane gort__lanes_oldest(const struct lanes *lanes, uint32_t set) {
    enum lane oldest = LANE_NONE;
    int64_t earliest = NEVER;
    FOR_EACH_LANE(lane, load_relaxed(&lanes->busy) & set) {
        int64_t since = load_relaxed(&lanes->since[lane]);
        oldest = since < earliest ? lane : oldest;
        earliest = gort__earlier(since, earliest);
    }
    return oldest;
}

/* ---- Gs ---- */

ALWAYS_INLINE void note_held_locked(struct lanes *lanes, uint32_t summary) {
    GORT_ASSERT(gort__lock_held(&lanes->lock, RANK_LANES));
    store_relaxed(&lanes->held_summary, load_relaxed(&lanes->held_summary) | summary);
}

ALWAYS_INLINE void note_holder_locked(struct lanes *lanes, const struct g *g) {
    if (unlikely(gort__holds_locks(&g->held_locks))) {
        note_held_locked(lanes, gort__held_summary(&g->held_locks));
    }
}

ALWAYS_INLINE void put_locked(struct lanes *lanes, enum lane lane, struct g *g) {
    gort__g_list_append(&lanes->gs[lane], g);
    note_holder_locked(lanes, g);
    note_added_locked(lanes, lane, 1, gort__g_queued_at(g));
}

ALWAYS_INLINE struct g *take_locked(struct lanes *lanes, enum lane lane) {
    struct g *g = gort__g_list_take(&lanes->gs[lane]);
    if (g) {
        note_taken_locked(lanes, lane, 1, gort__g_queued_at(g));
    }
    return g;
}

bool gort__lanes_put(struct lanes *lanes, enum lane lane, struct g *g) {
    lock(lanes);
    bool is_open = !lanes->is_closed;
    if (is_open) {
        put_locked(lanes, lane, g);
    }
    unlock(lanes);
    return is_open;
}

struct g *gort__lanes_take(struct lanes *lanes, enum lane lane) {
    lock(lanes);
    struct g *g = take_locked(lanes, lane);
    const struct g *following = lanes->gs[lane].first;
    if (following) { /* it has mostly waited long */
        gort__prefetch_frames(following, DEEPER_FRAMES);
        __builtin_prefetch(gort__g_following(following));
        __builtin_prefetch(&following->ctx_error);
        __builtin_prefetch(&following->deadline.home);
    }
    unlock(lanes);
    return g;
}

struct g *gort__lanes_rotate(struct lanes *lanes, enum lane lane, struct g *g) {
    lock(lanes);
    struct g *first = gort__g_list_take(&lanes->gs[lane]);
    if (first) {
        gort__g_list_append(&lanes->gs[lane], g);
        note_holder_locked(lanes, g);
        store_relaxed(&lanes->since[lane], gort__g_queued_at(first));
    }
    unlock(lanes);
    return first ? first : g;
}

void gort__lanes_refill(struct lanes *lanes, struct runq *ring) {
    lock(lanes);
    while (lanes->gs[LANE_WOKEN].first && gort__runq_length(ring) < RUNQ_SLOTS) {
        gort__runq_push(ring, take_locked(lanes, LANE_WOKEN));
    }
    unlock(lanes);
}

uint32_t gort__lanes_count(struct lanes *lanes, enum lane lane) {
    lock(lanes);
    uint32_t count = (uint32_t)count_locked(lanes, lane);
    unlock(lanes);
    return count;
}

static uint32_t move_gs_locked(struct lanes *to, struct lanes *from, enum lane lane, uint32_t most,
                               int64_t before) {
    struct g_list moved = {0};
    while (moved.count < most && gort__g_queued_at(from->gs[lane].first) < before) {
        gort__g_list_append(&moved, take_locked(from, lane));
    }
    uint32_t count = moved.count;
    if (from->gs[lane].first) {
        store_relaxed(&from->since[lane], gort__g_queued_at(from->gs[lane].first));
    }
    if (count > 0) {
        note_held_locked(to, load_relaxed(&from->held_summary));
        note_added_locked(to, lane, count, gort__g_queued_at(moved.first));
        gort__g_list_splice(&moved, &to->gs[lane]);
        to->gs[lane] = moved;
    }
    return count;
}

void gort__lanes_move_awaited(struct lanes *to, struct lanes *from) {
    lock_both(to, from);
    store_relaxed(&from->held_summary, 0);
    FOR_EACH_LANE(lane, load_relaxed(&from->busy) & (LANE_BIT(LANE_CALLBACK) - 1)) {
        for (uint32_t left = from->gs[lane].count; left > 0; left--) {
            struct g *g = take_locked(from, lane);
            put_locked(gort__is_awaited(&g->held_locks) ? to : from, lane, g);
        }
    }
    unlock_both(to, from);
}

/* ---- Newgs ---- */

/* Returns how many there was room for. */
static uint32_t put_newgs_locked(struct lanes *lanes, enum lane lane, const struct newg *newgs,
                                 uint32_t count) {
    struct newg *vacancy = gort__fifo_vacancy(fifo_of(lanes, lane), &count);
    if (!vacancy) {
        return 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        vacancy[i] = newgs[i];
    }
    gort__fifo_publish(fifo_of(lanes, lane), count);
    note_added_locked(lanes, lane, count, newgs->ready_at);
    return count;
}

ALWAYS_INLINE void remove_newgs_locked(struct lanes *lanes, enum lane lane, uint32_t count,
                                       int64_t since) {
    gort__fifo_remove(fifo_of(lanes, lane), count);
    note_taken_locked(lanes, lane, count, since);
}

bool gort__lanes_put_newg(struct lanes *lanes, enum lane lane, const struct newg *newg) {
    lock(lanes);
    bool is_added = !lanes->is_closed && put_newgs_locked(lanes, lane, newg, 1) > 0;
    unlock(lanes);
    return is_added;
}

bool gort__lanes_take_newg(struct lanes *lanes, enum lane lane, struct newg *newg) {
    lock(lanes);
    bool is_there = fifo_of(lanes, lane)->count > 0;
    if (is_there) {
        *newg = *gort__fifo_front(fifo_of(lanes, lane), &(uint32_t){1});
        remove_newgs_locked(lanes, lane, 1, newg->ready_at);
    }
    unlock(lanes);
    return is_there;
}

static void move_all_locked(struct lanes *to, struct lanes *from, enum lane lane) {
    uint64_t count = count_locked(from, lane);
    int64_t since = gort__lane_since(from, lane);
    if (lane < LANE_CALLBACK) {
        gort__g_list_splice(&to->gs[lane], &from->gs[lane]);
    } else {
        gort__fifo_splice(fifo_of(to, lane), fifo_of(from, lane));
    }
    note_added_locked(to, lane, count, since);
    note_taken_locked(from, lane, count, since);
}

/* With no memory to copy them to, they all move, in the memory that they have. */
static uint32_t move_newgs_locked(struct lanes *to, struct lanes *from, enum lane lane,
                                  uint32_t most, int64_t before) {
    const struct newg *front = gort__fifo_front(fifo_of(from, lane), &most);
    if (front->ready_at >= before) {
        store_relaxed(&from->since[lane], front->ready_at);
        return 0;
    }
    uint32_t count = put_newgs_locked(to, lane, front, most);
    if (count == 0) {
        move_all_locked(to, from, lane);
        return most;
    }
    remove_newgs_locked(from, lane, count, front[count - 1].ready_at);
    return count;
}

bool gort__lanes_half_to_backlog(struct lanes *lanes) {
    struct newg_fifo *backlog = fifo_of(lanes, LANE_BACKLOG);
    uint32_t most = NEWQ_SLOTS;
    lock(lanes);
    struct newg *vacancy = gort__fifo_vacancy(backlog, &most);
    uint32_t count = vacancy ? gort__newq_grab(&lanes->newq, vacancy, most, false) : 0;
    if (count > 0) {
        gort__fifo_publish(backlog, count);
        note_added_locked(lanes, LANE_BACKLOG, count, vacancy->ready_at);
    }
    unlock(lanes);
    return vacancy != NULL;
}

/* It goes by the newq's room, because a thief can make the count too low for a moment. */
bool gort__lanes_all_to_backlog(struct lanes *lanes) {
    while (gort__newq_room(&lanes->newq) < NEWQ_SLOTS) {
        if (!gort__lanes_half_to_backlog(lanes)) {
            return false;
        }
    }
    return true;
}

/* ---- Either ---- */

uint32_t gort__lanes_move(struct lanes *to, struct lanes *from, enum lane lane, int64_t before) {
    lock_both(to, from);
    int64_t half = (int64_t)(count_locked(from, lane) + 1) / 2;
    uint32_t count = 0;
    if (half > 0 && lane < LANE_CALLBACK) {
        count =
            move_gs_locked(to, from, lane, (uint32_t)gort__earlier(half, MOST_GS_MOVED), before);
    } else if (half > 0) {
        count =
            move_newgs_locked(to, from, lane, (uint32_t)gort__earlier(half, NEWG_BATCH), before);
    }
    unlock_both(to, from);
    return count;
}

void gort__lanes_close(struct lanes *to, struct lanes *from) {
    lock_both(to, from);
    from->is_closed = true;
    note_held_locked(to, load_relaxed(&from->held_summary));
    FOR_EACH_LANE(lane, load_relaxed(&from->busy)) {
        move_all_locked(to, from, lane);
    }
    unlock_both(to, from);
}

void gort__lanes_open(struct lanes *lanes) {
    lock(lanes);
    lanes->is_closed = false;
    unlock(lanes);
}

void gort__lanes_each_newg(struct lanes *lanes, newg_visitor visit, void *arg) {
    struct newq *q = &lanes->newq;
    for (int64_t i = load_relaxed(&q->head); i < load_relaxed(&q->tail); i++) {
        visit(gort__newq_slot(q, i), arg);
    }
    lock(lanes);
    for (size_t i = 0; i < COUNT_OF(lanes->newgs); i++) {
        gort__fifo_each(&lanes->newgs[i], visit, arg);
    }
    unlock(lanes);
}

void gort__lanes_free(struct lanes *lanes) {
    for (size_t i = 0; i < COUNT_OF(lanes->newgs); i++) {
        gort__fifo_free(&lanes->newgs[i]);
    }
}
