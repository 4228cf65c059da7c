/* writer.c: taking output, and sending it. */
#include "io/writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/race.h"
#include "sched/goroutine/late_spawn.h"
#include "sched/goroutine/park.h"
#include "sched/state/start.h"

enum {
    DEFAULT_LIMIT = 64 << 10,
    SMALLEST_BLOCK = 480,     /* one that malloc has at hand */
    LARGEST_BLOCK = 64 << 10, /* and the most that is copied under the lock */
    WAITING_PIECE = 4 << 10,  /* as much as a full pipe makes room for at once */
};

/* gort_writer_free's, for a peer that takes nothing, and then for any. */
#define PATIENCE (10 * SECOND)
#define LAST_CHANCE (100 * MILLISECOND)

/* It holds whole writes. */
struct block {
    struct link link;
    size_t size, capacity;
    char bytes[];
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static void lock(gort_writer *w) {
    gort__lock(&w->lock, RANK_WRITER);
    gort__race_acquire(w);
}

static void unlock(gort_writer *w) {
    gort__race_release(w);
    gort__unlock(&w->lock, RANK_WRITER);
}

/* Returns it with its size up to date, or NULL. */
static struct block *last_block_locked(gort_writer *w) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    struct block *last = (struct block *)w->blocks.last;
    if (last) {
        last->size = (size_t)(w->next - last->bytes);
    }
    return last;
}

/* ---- Waiting and waking ---- */

static void hurry_locked(struct g *self, gort_writer *w) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    if (w->blocks.first && !w->is_due) {
        w->is_due = true;
        if (!w->has_sender) {
            gort__late_spawn_hurry(self, &w->late_spawn);
        }
    }
}

/* Waits for the sender, and returns with the lock held again. */
static int await_locked(struct g *self, gort_writer *w, struct list *queue, uint64_t word,
                        unsigned flags, int64_t deadline) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    hurry_locked(self, w);
    if (deadline == NO_WAIT) {
        return -EAGAIN;
    }
    gort__wait_begin(self, WAIT_WRITER, flags, deadline);
    self->waiter.word = word;
    gort__waiters_add(queue, &self->waiter, self);
    unlock(w);
    int result = gort__park(self, deadline);
    lock(w);
    gort__waiters_remove(queue, &self->waiter);
    return result;
}

/* Takes out the first waiter if its word is at most `most`. Returns its word if it could be
 * claimed, 0 if it could not, and -1 if it was left. */
static int64_t serve_first_locked(struct list *queue, uint64_t most, struct g_list *woken) {
    struct waiter *first = (struct waiter *)queue->first;
    if (!first || first->word > most) {
        return -1;
    }
    struct g *g = first->g;
    int64_t word = (int64_t)first->word;
    gort__waiters_remove(queue, first);
    if (!gort__wait_claim(g)) {
        return 0;
    }
    gort__g_list_append(woken, g);
    return word;
}

/* Room is promised in order of arrival, so that small writes cannot starve a large one. */
static void serve_waiters_and_unlock(struct g *self, gort_writer *w) {
    struct g_list woken = {0};
    if (load_relaxed(&w->error)) {
        gort__waiters_claim_all(&w->room_waiters, 0, &woken);
        gort__waiters_claim_all(&w->flush_waiters, 0, &woken);
    }
    for (int64_t size; (size = serve_first_locked(&w->room_waiters, w->room, &woken)) >= 0;) {
        w->room -= (size_t)size;
    }
    while (serve_first_locked(&w->flush_waiters, w->finished, &woken) >= 0) {
    }
    if (w->closer && !w->has_sender && !w->is_posted) {
        gort__g_list_append(&woken, w->closer);
        w->closer = NULL;
    }
    unlock(w);
    gort__ready_all(self, &woken);
}

/* The writer's own error comes before any other result. */
static int outcome_locked(gort_writer *w, int result) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    int error = load_relaxed(&w->error);
    if (likely(!error)) {
        return result;
    }
    store_relaxed(&w->was_reported, true);
    return error;
}

/* ---- The sender ---- */

/* It waits only for a small piece, so that `sent` tells a slow peer from one that has stalled. That
 * piece may be empty: TLS can take the last byte and still have some of it to send. */
static int write_block(gort_writer *w, const struct block *block) {
    bool waits = false;
    for (size_t done = 0;;) {
        size_t left = block->size - done;
        size_t size = waits ? smaller(left, WAITING_PIECE) : left, written = 0;
        int error = w->write(w->sink, block->bytes + done, size, &written,
                             waits ? GORT_FOREVER : GORT_NO_WAIT);
        if (error && (waits || error != -EAGAIN)) {
            return error < 0 && error != -EAGAIN ? error : -EIO;
        }
        written = error ? smaller(written, size) : size;
        done += written;
        if (!error && done == block->size) {
            return 0;
        }
        waits = error != 0;
        /* The last byte counts only with its block. */
        store_relaxed(&w->sent, w->finished + smaller(done, block->size - 1));
    }
}

static struct block *take_block_locked(gort_writer *w) {
    if (w->is_due && w->blocks.first == &last_block_locked(w)->link) {
        w->next = w->end = NULL;
    }
    struct block *block = w->is_due ? (struct block *)gort__list_take_first(&w->blocks) : NULL;
    w->is_due = w->is_due && w->blocks.first;
    w->has_sender = block != NULL;
    return block;
}

/* Sends one block, or after an error discards it. Returns the next, or NULL if the sender is to
 * end, in which case `w` may have been freed. */
static struct block *send_block(gort_writer *w, struct block *block) {
    size_t size = block->size;
    int error = load_relaxed(&w->error);
    if (!error) {
        gort_ctx *own = gort_ctx_swap(w->ctx);
        error = write_block(w, block);
        gort_ctx_swap(own);
    }
    free(block);

    struct g *self = gort__enter();
    lock(w);
    if (error) {
        store_relaxed(&w->error, error);
    } else {
        w->room += size;
        w->last_size = size;
        w->finished += size;
        store_relaxed(&w->sent, w->finished);
    }
    block = take_block_locked(w);
    serve_waiters_and_unlock(self, w);
    gort__leave(self);
    return block;
}

static void send_output(void *late_spawn) {
    gort_writer *w = CONTAINER_OF((struct late_spawn *)late_spawn, gort_writer, late_spawn);
    struct g *self = gort__enter();
    lock(w);
    w->is_posted = false;
    w->is_due = w->blocks.first != NULL;
    struct block *block = w->has_sender ? NULL : take_block_locked(w);
    serve_waiters_and_unlock(self, w);
    gort__leave(self);
    while (block) {
        block = send_block(w, block);
    }
}

/* ---- Taking output ---- */

/* One call's output. */
struct output {
    const struct iovec *iov;
    int count;
    size_t size;
    struct block
        *spare; /* empty, or holds this output if that is too large to copy under the lock */
};

/* Returns the end of the copy. */
static char *copy_to(char *to, const struct output *output) {
    for (const struct iovec *part = output->iov; part < output->iov + output->count; part++) {
        if (part->iov_len > 0) {
            to = mempcpy(to, part->iov_base, part->iov_len);
        }
    }
    return to;
}

/* A first block is as large as the last that was sent, and a later one is likely to be filled. */
static size_t capacity_for_locked(const gort_writer *w, size_t moved, size_t needed) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    size_t liked = moved ? 4 * needed : w->blocks.first ? LARGEST_BLOCK : w->last_size;
    liked = smaller(larger(liked, SMALLEST_BLOCK), LARGEST_BLOCK);
    return larger(needed, smaller(liked, needed + w->room));
}

/* Returns 0 if it has added the output, and otherwise the capacity of the spare that it needs. A
 * small block moves to a larger one, since each block costs a system call. Half of the limit is
 * sent while the other half fills. */
static size_t append_locked(gort_writer *w, struct output *output) {
    if (likely(w->next && output->size <= (size_t)(w->end - w->next))) {
        w->next = copy_to(w->next, output);
        return 0;
    }
    struct block *last = last_block_locked(w), *spare = output->spare;
    size_t moved = last && last->size + output->size <= LARGEST_BLOCK ? last->size : 0;
    size_t needed = moved + output->size;
    if (!spare || spare->capacity < needed) {
        return capacity_for_locked(w, moved, needed);
    }
    output->spare = moved ? last : NULL;
    if (moved) {
        gort__list_remove(&w->blocks, &last->link);
        memcpy(spare->bytes, last->bytes, moved);
    }
    if (output->size <= LARGEST_BLOCK) {
        copy_to(spare->bytes + moved, output);
    }
    gort__list_append(&w->blocks, &spare->link);
    w->next = spare->bytes + needed;
    w->end = spare->bytes + spare->capacity;
    w->hurry_at = load_relaxed(&w->taken) - moved + smaller(w->limit, LARGEST_BLOCK) / 2;
    return 0;
}

static bool renew_spare(struct output *output, size_t capacity) {
    free(output->spare);
    struct block *spare = output->spare = malloc(sizeof *spare + capacity);
    if (spare) {
        spare->capacity = capacity;
        if (output->size > LARGEST_BLOCK) {
            copy_to(spare->bytes, output);
        }
    }
    return spare != NULL;
}

static int post_locked(struct g *self, gort_writer *w) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    if (w->is_posted || w->is_due) {
        return 0;
    }
    int error = gort__late_spawn_post(self, &w->late_spawn);
    w->is_posted = !error;
    return error;
}

/* For a caller that has been promised room. It leaves the runtime for malloc. Posting can fail, so
 * it comes just before the output is added. */
static int add_locked(struct g *self, gort_writer *w, struct output *output) {
    for (;;) {
        int error = load_relaxed(&w->error);
        if (!error && output->spare) {
            error = post_locked(self, w);
        }
        size_t capacity = error ? 0 : append_locked(w, output);
        if (likely(capacity == 0)) {
            return error;
        }
        unlock(w);
        gort__leave(self);
        bool has_spare = renew_spare(output, capacity);
        gort__enter();
        lock(w);
        if (!has_spare) {
            return -ENOMEM;
        }
    }
}

static int take_room_locked(struct g *self, gort_writer *w, size_t size, int64_t deadline) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    if (unlikely(w->room_waiters.first || size > w->room)) {
        return size > w->limit
                   ? -EMSGSIZE
                   : await_locked(self, w, &w->room_waiters, size, WAIT_CANCELS, deadline);
    }
    w->room -= size;
    return 0;
}

static int take_locked(struct g *self, gort_writer *w, struct output *output, int64_t deadline) {
    int error = take_room_locked(self, w, output->size, deadline);
    if (unlikely(error)) {
        return error;
    }
    error = add_locked(self, w, output);
    if (unlikely(error)) {
        w->room += output->size;
        return error;
    }
    add_owned(&w->taken, output->size);
    if (load_relaxed(&w->taken) >= w->hurry_at || w->room_waiters.first) {
        hurry_locked(self, w);
    }
    return 0;
}

/* Returns 0 if the call may go on. */
static int refusal_locked(const struct g *self, const gort_writer *w, int64_t deadline) {
    GORT_ASSERT(gort__lock_held(&w->lock, RANK_WRITER));
    return deadline != NO_WAIT && gort__cancelled(self) ? -ECANCELED : load_relaxed(&w->error);
}

int gort_writer_writev(gort_writer *w, const struct iovec *iov, int n, gort_time deadline) {
    if (n < 0 || (n > 0 && !iov)) {
        return -EINVAL;
    }
    struct output output = {.iov = iov, .count = n};
    for (int i = 0; i < n; i++) {
        output.size += smaller(iov[i].iov_len, SIZE_MAX - output.size);
    }
    struct g *self = gort__enter_until(deadline.ns);
    lock(w);
    int result = refusal_locked(self, w, deadline.ns);
    if (likely(result == 0 && output.size > 0)) {
        result = take_locked(self, w, &output, deadline.ns);
    }
    if (likely(result == 0)) {
        unlock(w);
    } else { /* it may have been in the way of others */
        result = outcome_locked(w, result);
        serve_waiters_and_unlock(self, w);
    }
    gort__leave(self);
    if (unlikely(output.spare)) {
        free(output.spare);
    }
    return result;
}

int gort_writer_write(gort_writer *w, const void *buf, size_t size, gort_time deadline) {
    return gort_writer_writev(w, &(struct iovec){(void *)buf, size}, 1, deadline);
}

static int flush(gort_writer *w, unsigned flags, int64_t deadline) {
    struct g *self = gort__enter_until(deadline);
    lock(w);
    uint64_t taken = load_relaxed(&w->taken);
    int result = refusal_locked(self, w, flags & WAIT_CANCELS ? deadline : NO_WAIT);
    if (result == 0 && w->finished < taken) {
        result = await_locked(self, w, &w->flush_waiters, taken, flags, deadline);
    }
    result = outcome_locked(w, result);
    unlock(w);
    gort__leave(self);
    return result;
}

int gort_writer_flush(gort_writer *w, gort_time deadline) {
    return flush(w, WAIT_CANCELS, deadline.ns);
}

/* ---- Beginning and ending ---- */

static gort_writer *make(gort_write_fn write, void *sink, size_t limit, const void *spawn_pc) {
    if (!write || (!gort__current_m() && gort__threads_ensure() != 0)) {
        return NULL;
    }
    gort_writer *w = aligned_alloc(_Alignof(gort_writer), sizeof *w);
    gort_ctx *ctx = w ? gort_ctx_new(NULL, GORT_FOREVER) : NULL;
    if (!ctx) {
        free(w);
        return NULL;
    }
    limit = limit == 0 ? DEFAULT_LIMIT : smaller(limit, SIZE_MAX / 4);
    *w = (gort_writer){.write = write,
                       .sink = sink,
                       .limit = limit,
                       .room = limit,
                       .ctx = ctx,
                       .late_spawn = {.fn = send_output, .spawn_pc = spawn_pc}};
    gort__writer_enrol(w);
    return w;
}

gort_writer *gort_writer_new_with(gort_write_fn write, void *sink, size_t limit) {
    return make(write, sink, limit, __builtin_return_address(0));
}

static int write_descriptor(void *fd, const void *buf, size_t size, size_t *written,
                            gort_time deadline) {
    return gort_write((gort_fd)fd, buf, size, written, deadline);
}

gort_writer *gort_writer_new(gort_fd fd, size_t limit) {
    return make(write_descriptor, (void *)fd, limit, __builtin_return_address(0));
}

/* A late spawn that is still waiting may be short of a stack, so the caller runs it. */
static void await_sender(gort_writer *w) {
    struct g *self = gort__enter();
    lock(w);
    bool is_taken_back = w->is_posted && gort__late_spawn_take_back(&w->late_spawn);
    unlock(w);
    gort__leave(self);
    if (is_taken_back) {
        send_output(&w->late_spawn);
    }

    self = gort__enter_parking();
    lock(w);
    if (w->is_posted || w->has_sender) {
        gort__wait_begin(self, WAIT_WRITER, 0, NEVER);
        w->closer = self;
        unlock(w);
        gort__park(self, NEVER);
        lock(w);
    }
    unlock(w);
    gort__leave(self);
}

/* Once its context has ended the sender still writes whatever needs no wait. */
int gort_writer_close(gort_writer *w, gort_time deadline) {
    if (!w) {
        return 0;
    }
    int result = flush(w, 0, deadline.ns);
    gort_ctx_cancel(w->ctx);
    await_sender(w);
    int error = load_relaxed(&w->error);
    gort__writer_strike_off(w);
    gort_ctx_release(w->ctx);
    free(w);
    return error == -ECANCELED ? result : error;
}

void gort_writer_free(gort_writer *w) {
    for (bool advances = w != NULL; advances;) {
        uint64_t before = load_relaxed(&w->sent);
        advances = gort_writer_flush(w, gort_after(PATIENCE)) == -ETIMEDOUT &&
                   load_relaxed(&w->sent) != before;
    }
    (void)gort_writer_close(w, gort_after(LAST_CHANCE));
}
