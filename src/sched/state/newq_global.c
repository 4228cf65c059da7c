#include "sched/state/newq_global.h"

#include "os/memory.h"

/* Each chunk is as large as all the others together. The largest is one huge page. */
enum { SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 2 << 20 };

struct newg_chunk {
    struct link link;
    size_t size;
    uint32_t head, tail, capacity;
    struct newg newgs[];
};

static struct global_newq {
    OWN_CACHE_LINE struct lock lock;
    struct list chunks;
} global_newq[NEWG_KINDS];

/* Returns the newest chunk, with room for at least one newg, or NULL. */
static struct newg_chunk *make_room_locked(enum newg_kind kind) {
    struct newg_chunk *chunk = (struct newg_chunk *)global_newq[kind].chunks.last;
    if (chunk && chunk->tail < chunk->capacity) {
        return chunk;
    }
    size_t size = SMALLEST_CHUNK;
    while (size < LARGEST_CHUNK && size < gort__newq_global_count(kind) * sizeof(struct newg)) {
        size *= 2;
    }
    chunk = gort__os_map(size);
    if (chunk) {
        if (size == LARGEST_CHUNK) {
            gort__os_prefer_huge_pages(chunk, size, true);
        }
        chunk->size = size;
        chunk->capacity = (uint32_t)((size - sizeof *chunk) / sizeof(struct newg));
        gort__list_append(&global_newq[kind].chunks, &chunk->link);
    }
    return chunk;
}

static void lock(enum newg_kind kind) {
    gort__lock(&global_newq[kind].lock, RANK_GLOBAL_NEWQ);
}

static void unlock(enum newg_kind kind) {
    gort__unlock(&global_newq[kind].lock, RANK_GLOBAL_NEWQ);
}

bool gort__newq_global_put(enum newg_kind kind, const struct newg *newg) {
    lock(kind);
    struct newg_chunk *chunk = make_room_locked(kind);
    if (chunk) {
        chunk->newgs[chunk->tail++] = *newg;
        atomic_fetch_add(&gort__sched.queued_newgs[kind], 1);
    }
    unlock(kind);
    return chunk != NULL;
}

static bool put_oldest(struct newq *q, int64_t most) {
    lock(NEWGS_BACKLOG);
    struct newg_chunk *chunk = make_room_locked(NEWGS_BACKLOG);
    if (chunk) {
        most = gort__earlier(most, chunk->capacity - chunk->tail);
        uint32_t count = gort__newq_grab(q, &chunk->newgs[chunk->tail], (uint32_t)most);
        chunk->tail += count;
        atomic_fetch_add(&gort__sched.queued_newgs[NEWGS_BACKLOG], count);
    }
    unlock(NEWGS_BACKLOG);
    return chunk != NULL;
}

bool gort__newq_global_put_half(struct newq *q) {
    return put_oldest(q, NEWQ_SLOTS);
}

bool gort__newq_global_put_below(struct newq *q, int64_t index) {
    for (int64_t left; (left = index - load_relaxed(&q->head)) > 0;) {
        if (!put_oldest(q, left)) {
            return false;
        }
    }
    return true;
}

bool gort__newq_global_put_all(struct newq *q) {
    return gort__newq_global_put_below(q, load_relaxed(&q->tail));
}

/* Returns the chunk that holds the oldest, or NULL. */
static struct newg_chunk *front_locked(enum newg_kind kind) {
    struct newg_chunk *chunk = (struct newg_chunk *)global_newq[kind].chunks.first;
    return chunk && chunk->head < chunk->tail ? chunk : NULL; /* only the last can be empty */
}

/* One small chunk stays when the queue is empty. */
static void remove_and_unlock(enum newg_kind kind, struct newg_chunk *chunk, uint32_t count) {
    bool retires = false;
    if (chunk) {
        chunk->head += count;
        atomic_fetch_sub(&gort__sched.queued_newgs[kind], count);
        if (chunk->head == chunk->tail) {
            chunk->head = chunk->tail = 0;
            retires = chunk->link.next || chunk->size > SMALLEST_CHUNK;
        }
    }
    if (retires) {
        gort__list_take_first(&global_newq[kind].chunks);
    }
    unlock(kind);
    if (retires) {
        gort__os_unmap(chunk, chunk->size);
    }
}

void gort__newq_global_take_share(struct newq *q) {
    lock(NEWGS_BACKLOG);
    struct newg_chunk *chunk = front_locked(NEWGS_BACKLOG);
    int64_t share = (int64_t)gort__newq_global_count(NEWGS_BACKLOG) / gort__proc_count() + 1;
    int64_t count =
        !chunk ? 0
               : gort__earlier(gort__earlier(NEWG_BATCH, share),
                               gort__earlier(chunk->tail - chunk->head, gort__newq_room(q)));
    /* The oldest goes on top. The chunk is cold, and is read forwards for the prefetcher's sake. */
    int64_t top = load_relaxed(&q->tail) + count - 1;
    for (int64_t i = 0; i < count; i++) {
        *gort__newq_slot(q, top - i) = chunk->newgs[chunk->head + i];
    }
    add_owned(&q->tail, count); /* as in gort__newq_publish() */
    remove_and_unlock(NEWGS_BACKLOG, chunk, (uint32_t)count);
}

static bool copy_oldest(enum newg_kind kind, struct newg *newg, bool removes) {
    lock(kind);
    struct newg_chunk *chunk = front_locked(kind);
    if (chunk) {
        *newg = chunk->newgs[chunk->head];
    }
    remove_and_unlock(kind, chunk, removes);
    return chunk != NULL;
}

bool gort__newq_global_take(enum newg_kind kind, struct newg *newg) {
    return copy_oldest(kind, newg, true);
}

bool gort__newq_global_peek(enum newg_kind kind, struct newg *newg) {
    return copy_oldest(kind, newg, false);
}

static void visit_queue(struct newq *q, void (*visit)(const struct newg *newg, void *arg),
                        void *arg) {
    for (int64_t i = load_relaxed(&q->head); i < load_relaxed(&q->tail); i++) {
        visit(gort__newq_slot(q, i), arg);
    }
}

void gort__world_each_newg(void (*visit)(const struct newg *newg, void *arg), void *arg) {
    FOR_EACH_P(p) {
        visit_queue(&p->newq, visit, arg);
        visit_queue(&p->backlog, visit, arg);
    }
    for (enum newg_kind kind = 0; kind < NEWG_KINDS; kind++) {
        lock(kind);
        for (struct link *link = global_newq[kind].chunks.first; link; link = link->next) {
            const struct newg_chunk *chunk = (struct newg_chunk *)link;
            for (uint32_t i = chunk->head; i < chunk->tail; i++) {
                visit(&chunk->newgs[i], arg);
            }
        }
        unlock(kind);
    }
}

void gort__newq_global_stop(void) {
    for (enum newg_kind kind = 0; kind < NEWG_KINDS; kind++) {
        struct newg_chunk *chunk;
        while ((chunk = (struct newg_chunk *)gort__list_take_first(&global_newq[kind].chunks))) {
            gort__os_unmap(chunk, chunk->size);
        }
    }
}
