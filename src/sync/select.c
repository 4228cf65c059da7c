/* select.c: a select of a few cases first guesses, without locking, which are ready, and tries one
 * of those. That is usually enough. Otherwise it locks all the channels, in address order, and
 * either performs a case or joins every queue. Each step draws evenly from a set that holds all the
 * ready cases. */
#include "sync/select.h"

#include <stdlib.h>

#include "sync/chan.h"
#include "sync/ctx_record.h"

enum { MOST_CASES = 65536, CASES_ON_STACK = 8 };

/* A case with a channel, and its place in that channel's queue. */
struct option {
    struct waiter waiter;
    gort_chan *chan;
    uint32_t index; /* of the case */
    int op;
};

struct select {
    gort_case *cases;
    struct option *options; /* in the order of locking */
    uint32_t count;         /* of options */
    uint32_t case_count;
    enum wait_reason reason;
    int64_t deadline;
};

static struct list *queue_of(const struct option *option) {
    return option->op == GORT_OP_SEND ? &option->chan->senders : &option->chan->receivers;
}

ALWAYS_INLINE uint32_t draw(struct g *self, uint32_t count) {
    struct p *p = gort__p_of(self);
    return count == 1  ? 0
           : likely(p) ? gort__random_below(&p->random, count)
                       : gort__thread_random_below(count);
}

/* Returns whether it performed the case. */
ALWAYS_INLINE bool try_locked(gort_case *chosen, struct g **partner) {
    gort_chan *ch = chosen->chan;
    if (unlikely(ch->unusual)) {
        gort__chan_race_begin(ch, chosen->op);
    }
    int result = chosen->op == GORT_OP_SEND
                     ? gort__chan_try_send_locked(ch, chosen->elem, ch->elem_size, partner)
                     : gort__chan_try_recv_locked(ch, chosen->elem, ch->elem_size, partner);
    if (unlikely(ch->is_timer) && result == -EAGAIN && chosen->op == GORT_OP_RECV) {
        result = gort__chan_take_tick_locked(ch, chosen->elem);
    }
    gort__chan_correct_hints_locked(ch);
    if (result == -EAGAIN) {
        return false;
    }
    if (unlikely(ch->unusual)) {
        gort__chan_race_end(ch, chosen->op, *partner);
    }
    chosen->result = result;
    return true;
}

/* ---- Guessing ---- */

ALWAYS_INLINE bool may_be_ready(const gort_case *each) {
    const gort_chan *ch = each->chan;
    if (!ch) {
        return false;
    }
    size_t count = load_relaxed(&ch->count);
    return each->op == GORT_OP_SEND ? (count < ch->capacity) | load_relaxed(&ch->may_take)
                                    : (count > 0) | load_relaxed(&ch->may_give);
}

/* Returns the index of the case that it performed, or -EAGAIN. */
ALWAYS_INLINE int try_a_guess(struct g *self, gort_case *cases, size_t count) {
    uint8_t likely_cases[CASES_ON_STACK];
    uint32_t likely_count = 0;
    for (size_t i = 0; i < count; i++) {
        likely_cases[likely_count] = (uint8_t)i;
        likely_count += may_be_ready(&cases[i]);
    }
    if (likely_count == 0) {
        return -EAGAIN;
    }
    int index = likely_cases[draw(self, likely_count)];
    gort_chan *ch = cases[index].chan;
    struct g *partner = NULL;
    gort__chan_lock(ch);
    bool done = try_locked(&cases[index], &partner);
    gort__chan_unlock(ch);
    if (partner) {
        gort__ready(self, partner);
    }
    return done ? index : -EAGAIN;
}

/* ---- With every channel locked ---- */

static int compare_channels(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const struct option *)a)->chan;
    uintptr_t right = (uintptr_t)((const struct option *)b)->chan;
    return (left > right) - (left < right);
}

/* Outside the runtime, since qsort may allocate. A few are quicker to insert in order. */
static void list_options(struct select *select) {
    bool are_few = select->case_count <= CASES_ON_STACK;
    for (uint32_t i = 0; i < select->case_count; i++) {
        gort_chan *ch = select->cases[i].chan;
        if (!ch) {
            continue;
        }
        struct option *place = &select->options[select->count++];
        for (; are_few && place > select->options && (uintptr_t)place[-1].chan > (uintptr_t)ch;
             place--) {
            place->chan = place[-1].chan, place->index = place[-1].index, place->op = place[-1].op;
        }
        place->chan = ch, place->index = i, place->op = select->cases[i].op;
    }
    if (!are_few) {
        qsort(select->options, select->count, sizeof(struct option), compare_channels);
    }
}

ALWAYS_INLINE void for_each_channel(const struct select *select, void (*fn)(gort_chan *ch)) {
    const gort_chan *previous = NULL;
    for (const struct option *option = select->options, *end = option + select->count; option < end;
         option++) {
        if (option->chan != previous) {
            previous = option->chan;
            fn(option->chan);
        }
    }
}

/* A waiter counts even if its wait has been claimed. Trying the case takes such ones out. */
ALWAYS_INLINE bool looks_ready_locked(const gort_case *each) {
    const gort_chan *ch = each->chan;
    if (!ch) {
        return false;
    }
    size_t count = load_relaxed(&ch->count);
    if (each->op == GORT_OP_SEND) {
        return count < ch->capacity || ch->receivers.first || ch->closed;
    }
    int64_t tick = gort__chan_next_tick_locked(ch);
    return count > 0 || ch->senders.first || ch->closed ||
           (tick != NEVER && tick <= gort__os_now());
}

/* Returns the index of the case that it performed, or -EAGAIN. It goes by the order of the cases,
 * so that the same random numbers make the same choice wherever the channels lie in memory. */
ALWAYS_INLINE int try_all_locked(struct g *self, const struct select *select, struct g **partner) {
    for (;;) {
        uint32_t ready_count = 0;
        uint32_t index = 0;
        for (uint32_t i = 0; i < select->case_count; i++) {
            if (looks_ready_locked(&select->cases[i]) && draw(self, ++ready_count) == 0) {
                index = i;
            }
        }
        if (ready_count == 0) {
            return -EAGAIN;
        }
        if (try_locked(&select->cases[index], partner)) {
            return (int)index;
        }
    }
}

/* ---- Waiting ---- */

/* Off a private stack go the options, and after them room for each large element. g->scratch has
 * the size in front. Without the memory, the stack is just not packed during this wait. */
static void move_off_stack(struct g *self, struct select *select) {
    size_t size = select->count * sizeof(struct option);
    for (uint32_t i = 0; i < select->count; i++) {
        size_t elem_size = select->options[i].chan->elem_size;
        size += gort__elem_is_small(elem_size) ? 0 : (elem_size + 7) / 8 * 8;
    }
    size_t *scratch = malloc(sizeof size + size);
    if (scratch) {
        *scratch = size;
        select->options =
            memcpy(scratch + 1, select->options, select->count * sizeof(struct option));
    }
    atomic_signal_fence(memory_order_seq_cst); /* a collector may look at any moment */
    self->scratch = scratch;
    self->private_stack = scratch != NULL;
}

/* Returns when to wake at the latest. */
static int64_t join_queues_locked(struct g *self, struct select *select) {
    int64_t wake_at = select->deadline;
    char *room = (char *)&select->options[select->count];
    for (uint32_t i = 0; i < select->count; i++) {
        struct option *option = &select->options[i];
        void *elem = select->cases[option->index].elem;
        size_t size = option->chan->elem_size;
        if (!gort__elem_is_small(size)) {
            option->waiter.pointer = self->scratch ? room : elem;
            room += self->scratch ? (size + 7) / 8 * 8 : 0;
        }
        void *travelling = gort__waiter_elem(&option->waiter, size);
        if (option->op == GORT_OP_RECV) {
            wake_at = gort__earlier(wake_at, gort__chan_next_tick_locked(option->chan));
        } else if (travelling != elem) {
            gort__elem_copy(travelling, elem, size);
        }
        if (unlikely(option->chan->unusual)) {
            gort__chan_race_begin(option->chan, option->op);
        }
        gort__chan_add_waiter_locked(option->chan, option->op, &option->waiter, self);
    }
    return wake_at;
}

static void leave_queues(struct select *select, const struct option *except) {
    for (uint32_t i = 0; i < select->count; i++) {
        struct option *option = &select->options[i];
        if (option != except) {
            gort__chan_lock(option->chan);
            gort__waiters_remove(queue_of(option), &option->waiter);
            gort__chan_correct_hints_locked(option->chan);
            gort__chan_unlock(option->chan);
        }
    }
}

static int wait_for_any_and_unlock(struct g *self, struct select *select) {
    /* The channel of a single case may be freed as soon as a partner has claimed it. */
    size_t only_size = select->count == 1 ? select->options->chan->elem_size : 0;
    int64_t wake_at = join_queues_locked(self, select);
    self->waiter.pointer = NULL;
    gort__wait_begin(self, select->reason, WAIT_CANCELS | WAIT_SEVERAL, wake_at);
    for_each_channel(select, gort__chan_unlock);
    int result = gort__park(self, wake_at);

    struct option *option = self->waiter.pointer;
    leave_queues(select, option);
    if (result != 0 && result != -EPIPE) {
        return result == -ETIMEDOUT && wake_at < select->deadline ? CHAN_RETRY : result;
    }
    gort_case *chosen = &select->cases[option->index];
    size_t size = select->count == 1 ? only_size : option->chan->elem_size;
    void *travelling = gort__waiter_elem(&option->waiter, size);
    if (result == 0 && option->op == GORT_OP_RECV && travelling != chosen->elem) {
        gort__elem_copy(chosen->elem, travelling, size);
    }
    gort__race_acquire(&self->waiter);
    chosen->result = result;
    return (int)option->index;
}

static int try_all_or_wait(struct select *select) {
    struct g *self = gort__enter_until(select->deadline);
    struct g *partner = NULL;
    for_each_channel(select, gort__chan_lock);
    int index = try_all_locked(self, select, &partner);
    if (index < 0 && select->deadline != NO_WAIT) {
        index = wait_for_any_and_unlock(self, select);
    } else {
        for_each_channel(select, gort__chan_unlock);
    }
    if (partner) {
        gort__ready(self, partner);
    }
    gort__leave(self);
    return index;
}

static int select_among_options(struct g *self, struct select *select) {
    bool is_private = self->private_stack && select->deadline != NO_WAIT;
    if (unlikely(is_private)) {
        move_off_stack(self, select);
    }
    int index;
    do {
        index = try_all_or_wait(select);
    } while (index == CHAN_RETRY);
    if (unlikely(is_private)) {
        void *scratch = self->scratch;
        self->scratch = NULL;
        atomic_signal_fence(memory_order_seq_cst);
        free(scratch);
        self->private_stack = true;
    }
    return index;
}

static NOINLINE int select_with_locks(struct g *self, gort_case *cases, size_t count,
                                      enum wait_reason reason, int64_t deadline) {
    struct option few[CASES_ON_STACK];
    struct option *options = count <= CASES_ON_STACK ? few : malloc(count * sizeof *options);
    if (!options) {
        return -ENOMEM;
    }
    struct select select = {cases, options, 0, (uint32_t)count, reason, deadline};
    list_options(&select);
    int index = select_among_options(self, &select);
    if (options != few) {
        free(options);
    }
    return index;
}

/* ---- Contexts that many Ps wait for ---- */

/* What a case is to wait on. For a context's `done`, that may be a copy of the caller's P's own. */
static gort_chan *nearest_chan(const gort_case *each) {
    return each->chan && each->op == GORT_OP_RECV && gort__chan_is_done(each->chan)
               ? gort__ctx_own_done(each->chan)
               : each->chan;
}

static NOINLINE int select_on_copies(struct g *self, gort_case *cases, size_t count,
                                     enum wait_reason reason, int64_t deadline) {
    gort_case few[CASES_ON_STACK];
    gort_case *copies = count <= CASES_ON_STACK ? few : malloc(count * sizeof *copies);
    if (!copies) {
        return -ENOMEM;
    }
    for (size_t i = 0; i < count; i++) {
        copies[i] = cases[i];
        copies[i].chan = nearest_chan(&cases[i]);
    }
    int index = select_with_locks(self, copies, count, reason, deadline);
    if (index >= 0) {
        cases[index].result = copies[index].result;
    }
    if (copies != few) {
        free(copies);
    }
    return index;
}

static bool has_copies(const gort_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (nearest_chan(&cases[i]) != cases[i].chan) {
            return true;
        }
    }
    return false;
}

/* ---- The calls ---- */

int gort__select(gort_case *cases, size_t count, enum wait_reason reason, int64_t deadline) {
    struct g *self = gort__enter_until(deadline);
    int index = deadline != NO_WAIT && gort__cancelled(self) ? -ECANCELED
                : count <= CASES_ON_STACK                    ? try_a_guess(self, cases, count)
                                                             : -EAGAIN;
    gort__leave(self);
    return index != -EAGAIN           ? index
           : has_copies(cases, count) ? select_on_copies(self, cases, count, reason, deadline)
                                      : select_with_locks(self, cases, count, reason, deadline);
}

static int choose_own_context(gort_case *cases, size_t count) {
    gort_chan *done = &gort__self()->ctx->done;
    for (size_t i = 0; i < count; i++) {
        if (cases[i].chan == done && cases[i].op == GORT_OP_RECV) {
            gort__chan_race_end(done, GORT_OP_RECV, NULL);
            cases[i].result = -EPIPE;
            return (int)i;
        }
    }
    return -ECANCELED;
}

int gort_select(gort_case *cases, size_t n, gort_time deadline) {
    if (unlikely(n > MOST_CASES || (n > 0 && !cases))) {
        return -EINVAL;
    }
    for (const gort_case *each = cases; n > 0 && each < cases + n; each++) {
        if (unlikely(each->op != GORT_OP_RECV) &&
            (each->op != GORT_OP_SEND ||
             (!each->elem && each->chan && each->chan->elem_size > 0))) {
            return -EINVAL;
        }
    }
    int index = gort__select(cases, n, n > 0 ? WAIT_SELECT : WAIT_SELECT_NO_CASES, deadline.ns);
    return unlikely(index == -ECANCELED) ? choose_own_context(cases, n) : index;
}
