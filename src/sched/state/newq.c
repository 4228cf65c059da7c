/* newq.c: the two operations on a newq that take its lock: a thief's removal, and an owner's
 * removal that may have met a thief. */
#include "sched/state/newq.h"

#include "sched/policy/spread.h"

const struct newg *gort__newq_pop_contended(struct newq *q) {
    int64_t newest = load_relaxed(&q->tail);
    gort__lock(&q->lock, RANK_NEWQ); /* so head is where the thief has left it for good */
    bool is_ours = load_relaxed(&q->head) <= newest;
    if (!is_ours) {
        store_relaxed(&q->tail, newest + 1);
    }
    gort__unlock(&q->lock, RANK_NEWQ);
    return is_ours ? gort__newq_slot(q, newest) : NULL;
}

uint32_t gort__newq_grab(struct newq *q, struct newg *out, uint32_t most, bool is_thief) {
    gort__lock(&q->lock, RANK_NEWQ);
    int64_t head = load_relaxed(&q->head);
    int64_t count;
    for (;;) {
        count = (atomic_load(&q->tail) - head + 1) / 2;
        count = count < 0 ? 0 : count < most ? count : most;
        atomic_store(&q->head, head + count);
        gort__racy();
        if (count == 0 || atomic_load(&q->tail) >= head + count) {
            break;
        }
    }
    for (int64_t i = 0; i < count; i++) {
        out[i] = *gort__newq_slot(q, head + i);
        if (is_thief && !gort__is_stolen_along(out[0].parent_id, out[i].parent_id)) {
            count = i;
            atomic_store(&q->head, head + count); /* it backs off from the rest */
        }
    }
    store_release(&q->freed, head + count);
    gort__unlock(&q->lock, RANK_NEWQ);
    return (uint32_t)count;
}
