/* newg_fifo.h: any number of unstarted goroutines, oldest first, in chunks of mapped memory.
 * It is empty when zeroed, and its user does the locking. */
#ifndef GORT_SCHED_STATE_NEWG_FIFO_H
#define GORT_SCHED_STATE_NEWG_FIFO_H

#include "base/compiler.h"
#include "base/list.h"
#include "os/clock.h"
#include "sched/state/newg.h"

struct newg_chunk {
    struct link link;
    size_t size;
    uint32_t head, tail, capacity;
    OWN_CACHE_LINE struct newg newgs[]; /* each fills one */
};

/* Invariant: only the last chunk may be empty. */
struct newg_fifo {
    struct list chunks;
    uint64_t count;
    struct newg_chunk *spare; /* or NULL. It is large only while the queue has newgs */
};

/* Adding, in two steps. The first returns a place for at least one newg and lowers *most to how
 * many fit there, or returns NULL if memory is short. The second says how many were put there. */
struct newg *gort__fifo_vacancy(struct newg_fifo *fifo, uint32_t *most);
void gort__fifo_publish(struct newg_fifo *fifo, uint32_t count);

static inline struct newg_chunk *gort__fifo_first_chunk(const struct newg_fifo *fifo) {
    return (struct newg_chunk *)fifo->chunks.first;
}

void gort__fifo_end_first_chunk(struct newg_fifo *fifo);

/* Removing from one that is not empty has two such steps too. */
ALWAYS_INLINE const struct newg *gort__fifo_front(const struct newg_fifo *fifo, uint32_t *most) {
    const struct newg_chunk *chunk = gort__fifo_first_chunk(fifo);
    *most = (uint32_t)gort__earlier(*most, chunk->tail - chunk->head);
    return &chunk->newgs[chunk->head];
}

ALWAYS_INLINE void gort__fifo_remove(struct newg_fifo *fifo, uint32_t count) {
    struct newg_chunk *chunk = gort__fifo_first_chunk(fifo);
    fifo->count -= count;
    chunk->head += count;
    if (likely(chunk->head < chunk->tail)) {
        __builtin_prefetch(&chunk->newgs[chunk->head + 8]);
    } else {
        gort__fifo_end_first_chunk(fifo);
    }
}

/* Moves everything to the end of `to`. It needs no memory. */
void gort__fifo_splice(struct newg_fifo *to, struct newg_fifo *from);

void gort__fifo_each(const struct newg_fifo *fifo, newg_visitor visit, void *arg);
void gort__fifo_free(struct newg_fifo *fifo);

#endif
