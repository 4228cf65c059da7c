/* newg_fifo.h: any number of unstarted goroutines, oldest first, in chunks of mapped memory.
 * It is empty when zeroed, and its user does the locking. */
#ifndef GORT_SCHED_STATE_NEWG_FIFO_H
#define GORT_SCHED_STATE_NEWG_FIFO_H

#include "base/list.h"
#include "sched/state/newg.h"

struct newg_chunk {
    struct link link;
    size_t size;
    uint32_t head, tail, capacity;
    struct newg newgs[];
};

/* Invariant: only the last chunk may be empty. */
struct newg_fifo {
    struct list chunks;
    uint64_t count;
};

/* Adding, in two steps. The first returns a place for at least one newg and lowers *most to how
 * many fit there, or returns NULL if memory is short. The second says how many were put there. */
struct newg *gort__fifo_vacancy(struct newg_fifo *fifo, uint32_t *most);
void gort__fifo_publish(struct newg_fifo *fifo, uint32_t count);

/* Removing from one that is not empty, likewise. */
const struct newg *gort__fifo_front(const struct newg_fifo *fifo, uint32_t *most);
void gort__fifo_remove(struct newg_fifo *fifo, uint32_t count);

/* Moves everything to the end of `to`. It needs no memory. */
void gort__fifo_splice(struct newg_fifo *to, struct newg_fifo *from);

void gort__fifo_each(const struct newg_fifo *fifo, newg_visitor visit, void *arg);
void gort__fifo_free(struct newg_fifo *fifo);

#endif
