#include "sched/state/newq_global.h"

#include "os/memory.h"

/* Each chunk is as large as all the others together. The largest is one huge page. */
enum { SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 2 << 20 };

struct seed_chunk {
    struct link link;
    size_t size;
    uint32_t head, tail, capacity;
    struct seed seeds[];
};

static struct bank {
    OWN_CACHE_LINE struct lock lock;
    struct list chunks;
} bank;

/* Returns the newest chunk, with room for at least one seed, or NULL. */
static struct seed_chunk *make_room_locked(void) {
    struct seed_chunk *chunk = (struct seed_chunk *)bank.chunks.last;
    if (chunk && chunk->tail < chunk->capacity) {
        return chunk;
    }
    size_t size = SMALLEST_CHUNK;
    while (size < LARGEST_CHUNK &&
           size < load_relaxed(&gort__sched.queued_seeds) * sizeof(struct seed)) {
        size *= 2;
    }
    chunk = gort__os_map(size);
    if (chunk) {
        if (size == LARGEST_CHUNK) {
            gort__os_prefer_huge_pages(chunk, size, true);
        }
        chunk->size = size;
        chunk->capacity = (uint32_t)((size - sizeof *chunk) / sizeof(struct seed));
        gort__list_append(&bank.chunks, &chunk->link);
    }
    return chunk;
}

bool gort__bank_deposit(const struct seed *seed) {
    gort__lock(&bank.lock, RANK_BANK);
    struct seed_chunk *chunk = make_room_locked();
    if (chunk) {
        chunk->seeds[chunk->tail++] = *seed;
        atomic_fetch_add(&gort__sched.queued_seeds, 1);
    }
    gort__unlock(&bank.lock, RANK_BANK);
    return chunk != NULL;
}

bool gort__bank_deposit_from(struct seedq *q) {
    gort__lock(&bank.lock, RANK_BANK);
    struct seed_chunk *chunk = make_room_locked();
    if (chunk) {
        uint32_t count =
            gort__seedq_grab(q, &chunk->seeds[chunk->tail], chunk->capacity - chunk->tail);
        chunk->tail += count;
        atomic_fetch_add(&gort__sched.queued_seeds, count);
    }
    gort__unlock(&bank.lock, RANK_BANK);
    return chunk != NULL;
}

/* Returns the chunk if it is to be unmapped. One small chunk stays for the next deposit. */
static struct seed_chunk *retire_if_empty_locked(struct seed_chunk *chunk) {
    if (chunk->head < chunk->tail) {
        return NULL;
    }
    if (!chunk->link.next && chunk->size == SMALLEST_CHUNK) {
        chunk->head = chunk->tail = 0;
        return NULL;
    }
    gort__list_take_first(&bank.chunks);
    return chunk;
}

bool gort__bank_withdraw(struct seedq *q, uint32_t most) {
    if (gort__bank_is_empty()) {
        return false;
    }
    gort__lock(&bank.lock, RANK_BANK);
    struct seed_chunk *chunk = (struct seed_chunk *)bank.chunks.first;
    struct seed_chunk *retired = NULL;
    int64_t count = 0;
    if (chunk) {
        int64_t fair_share =
            (int64_t)load_relaxed(&gort__sched.queued_seeds) / gort__proc_count() + 1;
        count = gort__earlier(gort__earlier(most, fair_share),
                              gort__earlier(chunk->tail - chunk->head, gort__seedq_room(q)));
        /* The oldest goes on top, where the owner starts. */
        for (int64_t i = count - 1; i >= 0; i--) {
            gort__seedq_push(q, &chunk->seeds[chunk->head + i]);
        }
        chunk->head += (uint32_t)count;
        atomic_fetch_sub(&gort__sched.queued_seeds, (uint64_t)count);
        retired = retire_if_empty_locked(chunk);
    }
    gort__unlock(&bank.lock, RANK_BANK);
    if (retired) {
        gort__os_unmap(retired, retired->size);
    }
    return count > 0;
}

void gort__bank_each(void (*visit)(const struct seed *seed, void *arg), void *arg) {
    gort__lock(&bank.lock, RANK_BANK);
    for (struct link *link = bank.chunks.first; link; link = link->next) {
        const struct seed_chunk *chunk = (struct seed_chunk *)link;
        for (uint32_t i = chunk->head; i < chunk->tail; i++) {
            visit(&chunk->seeds[i], arg);
        }
    }
    gort__unlock(&bank.lock, RANK_BANK);
}

void gort__bank_stop(void) {
    struct seed_chunk *chunk;
    while ((chunk = (struct seed_chunk *)gort__list_take_first(&bank.chunks))) {
        gort__os_unmap(chunk, chunk->size);
    }
}
