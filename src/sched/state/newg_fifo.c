/* newg_fifo.c: chunks come straight from the kernel, since the scheduler may not call malloc. */
#include "sched/state/newg_fifo.h"

#include "os/memory.h"

/* Each chunk is as large as all the others together. The largest is one huge page. */
enum { SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 2 << 20 };

static struct newg_chunk *last_chunk(const struct newg_fifo *fifo) {
    return (struct newg_chunk *)fifo->chunks.last;
}

static struct newg_chunk *map_chunk(uint64_t queued) {
    size_t size = SMALLEST_CHUNK;
    while (size < LARGEST_CHUNK && size < queued * sizeof(struct newg)) {
        size *= 2;
    }
    struct newg_chunk *chunk = gort__os_map(size);
    if (chunk) {
        if (size == LARGEST_CHUNK) {
            gort__os_prefer_huge_pages(chunk, size, true);
        }
        chunk->size = size;
        chunk->capacity = (uint32_t)((size - sizeof *chunk) / sizeof(struct newg));
    }
    return chunk;
}

static struct newg_chunk *add_chunk(struct newg_fifo *fifo) {
    struct newg_chunk *chunk = fifo->spare ? fifo->spare : map_chunk(fifo->count);
    fifo->spare = NULL;
    if (chunk) {
        chunk->head = chunk->tail = 0;
        gort__list_append(&fifo->chunks, &chunk->link);
    }
    return chunk;
}

static void drop_spare(struct newg_fifo *fifo) {
    if (fifo->spare) {
        gort__os_unmap(fifo->spare, fifo->spare->size);
        fifo->spare = NULL;
    }
}

struct newg *gort__fifo_vacancy(struct newg_fifo *fifo, uint32_t *most) {
    struct newg_chunk *chunk = last_chunk(fifo);
    if (!chunk || chunk->tail == chunk->capacity) {
        chunk = add_chunk(fifo);
    }
    if (!chunk) {
        return NULL;
    }
    *most = (uint32_t)gort__earlier(*most, chunk->capacity - chunk->tail);
    return &chunk->newgs[chunk->tail];
}

void gort__fifo_publish(struct newg_fifo *fifo, uint32_t count) {
    last_chunk(fifo)->tail += count;
    fifo->count += count;
}

/* It becomes the spare, so that a queue which flows, or keeps running empty, makes no system calls.
 */
void gort__fifo_end_first_chunk(struct newg_fifo *fifo) {
    drop_spare(fifo);
    fifo->spare = (struct newg_chunk *)gort__list_take_first(&fifo->chunks);
    if (fifo->count == 0 && fifo->spare->size > SMALLEST_CHUNK) {
        drop_spare(fifo);
    }
}

void gort__fifo_splice(struct newg_fifo *to, struct newg_fifo *from) {
    struct newg_chunk *last = last_chunk(to);
    if (last && last->tail == 0) {
        gort__list_remove(&to->chunks, &last->link);
        gort__os_unmap(last, last->size);
    }
    for (struct link *link; (link = gort__list_take_first(&from->chunks));) {
        gort__list_append(&to->chunks, link);
    }
    to->count += from->count;
    from->count = 0;
    drop_spare(from);
}

void gort__fifo_each(const struct newg_fifo *fifo, newg_visitor visit, void *arg) {
    for (const struct link *link = fifo->chunks.first; link; link = link->next) {
        const struct newg_chunk *chunk = (const struct newg_chunk *)link;
        for (uint32_t i = chunk->head; i < chunk->tail; i++) {
            visit(&chunk->newgs[i], arg);
        }
    }
}

void gort__fifo_free(struct newg_fifo *fifo) {
    while (gort__fifo_first_chunk(fifo)) {
        gort__fifo_end_first_chunk(fifo);
    }
    drop_spare(fifo);
}
