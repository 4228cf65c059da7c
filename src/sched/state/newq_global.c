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
} global_newq;

/* Returns the newest chunk, with room for at least one newg, or NULL. */
static struct newg_chunk *make_room_locked(void) {
    struct newg_chunk *chunk = (struct newg_chunk *)global_newq.chunks.last;
    if (chunk && chunk->tail < chunk->capacity) {
        return chunk;
    }
    size_t size = SMALLEST_CHUNK;
    while (size < LARGEST_CHUNK &&
           size < load_relaxed(&gort__sched.queued_newgs) * sizeof(struct newg)) {
        size *= 2;
    }
    chunk = gort__os_map(size);
    if (chunk) {
        if (size == LARGEST_CHUNK) {
            gort__os_prefer_huge_pages(chunk, size, true);
        }
        chunk->size = size;
        chunk->capacity = (uint32_t)((size - sizeof *chunk) / sizeof(struct newg));
        gort__list_append(&global_newq.chunks, &chunk->link);
    }
    return chunk;
}

bool gort__newq_global_put(const struct newg *newg) {
    gort__lock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    struct newg_chunk *chunk = make_room_locked();
    if (chunk) {
        chunk->newgs[chunk->tail++] = *newg;
        atomic_fetch_add(&gort__sched.queued_newgs, 1);
    }
    gort__unlock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    return chunk != NULL;
}

bool gort__newq_global_put_from(struct newq *q) {
    gort__lock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    struct newg_chunk *chunk = make_room_locked();
    if (chunk) {
        uint32_t count =
            gort__newq_grab(q, &chunk->newgs[chunk->tail], chunk->capacity - chunk->tail);
        chunk->tail += count;
        atomic_fetch_add(&gort__sched.queued_newgs, count);
    }
    gort__unlock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    return chunk != NULL;
}

/* Returns the chunk if it is to be unmapped. One small chunk stays for the next deposit. */
static struct newg_chunk *retire_if_empty_locked(struct newg_chunk *chunk) {
    if (chunk->head < chunk->tail) {
        return NULL;
    }
    if (!chunk->link.next && chunk->size == SMALLEST_CHUNK) {
        chunk->head = chunk->tail = 0;
        return NULL;
    }
    gort__list_take_first(&global_newq.chunks);
    return chunk;
}

bool gort__newq_global_take(struct newq *q, uint32_t most) {
    if (gort__newq_global_is_empty()) {
        return false;
    }
    gort__lock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    struct newg_chunk *chunk = (struct newg_chunk *)global_newq.chunks.first;
    struct newg_chunk *retired = NULL;
    int64_t count = 0;
    if (chunk) {
        int64_t fair_share =
            (int64_t)load_relaxed(&gort__sched.queued_newgs) / gort__proc_count() + 1;
        count = gort__earlier(gort__earlier(most, fair_share),
                              gort__earlier(chunk->tail - chunk->head, gort__newq_room(q)));
        /* The oldest goes on top, where the owner starts. */
        for (int64_t i = count - 1; i >= 0; i--) {
            gort__newq_push(q, &chunk->newgs[chunk->head + i]);
        }
        chunk->head += (uint32_t)count;
        atomic_fetch_sub(&gort__sched.queued_newgs, (uint64_t)count);
        retired = retire_if_empty_locked(chunk);
    }
    gort__unlock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    if (retired) {
        gort__os_unmap(retired, retired->size);
    }
    return count > 0;
}

static void visit_global(void (*visit)(const struct newg *newg, void *arg), void *arg) {
    gort__lock(&global_newq.lock, RANK_GLOBAL_NEWQ);
    for (struct link *link = global_newq.chunks.first; link; link = link->next) {
        const struct newg_chunk *chunk = (struct newg_chunk *)link;
        for (uint32_t i = chunk->head; i < chunk->tail; i++) {
            visit(&chunk->newgs[i], arg);
        }
    }
    gort__unlock(&global_newq.lock, RANK_GLOBAL_NEWQ);
}

void gort__world_each_newg(void (*visit)(const struct newg *newg, void *arg), void *arg) {
    FOR_EACH_P(p) {
        for (int64_t i = load_relaxed(&p->newq.head); i < load_relaxed(&p->newq.tail); i++) {
            visit(gort__newq_slot(&p->newq, i), arg);
        }
    }
    visit_global(visit, arg);
}

void gort__newq_global_stop(void) {
    struct newg_chunk *chunk;
    while ((chunk = (struct newg_chunk *)gort__list_take_first(&global_newq.chunks))) {
        gort__os_unmap(chunk, chunk->size);
    }
}
