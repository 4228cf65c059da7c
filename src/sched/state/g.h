/* g.h: G, a goroutine that has started. One that has not is only a newg (newg.h).
 *
 * A G is the record of its stack, and the two are cached and reused together. Two other kinds share
 * the type so that they can use the same calls: each M's g0, which runs the scheduler, and each
 * plain thread's guest, which has no M and blocks where a goroutine would park.
 *
 * A G has one owner at a time: its M while it runs, whoever claims it while it waits (park.h), and
 * whoever dequeues it while it is runnable. So its state changes by plain stores. */
#ifndef GORT_SCHED_STATE_G_H
#define GORT_SCHED_STATE_G_H

#include <gort.h>

#include "base/compiler.h"
#include "base/list.h"
#include "base/note.h"
#include "base/report.h"
#include "sched/policy/lane.h"
#include "sched/state/newg.h"
#include "sched/state/timer.h"
#include "stack/stack.h"

enum g_state {
    G_IDLE,      /* never used */
    G_RUNNABLE,  /* in a queue */
    G_RUNNING,   /* on an M with a P */
    G_SYSCALL,   /* on an M whose P may be taken or has been: a blocking call, announced or not */
    G_WAITING,   /* parked */
    G_PREEMPTED, /* stopped at any instruction and still on its M, waiting for a P */
    G_DEAD,      /* in a free list */
};

/* Marks on a G that is not running. They make whoever resumes it call gort__reclaim_undo() first,
 * and are apart from the state so that wakers need not care about them. See hold.h. */
enum {
    G_MARK_HELD = 1,      /* somebody else is working on its stack */
    G_MARK_UNGUARDED = 2, /* its stack has no guard */
    G_MARK_PACKED = 4,    /* its frames are in g->packed, and its stack faults */
    G_MARK_SEEN = 8,      /* it has not run since the sweep last passed */
    G_MARK_SWEPT = 16,    /* it has given back what it can, and has not run since */
    G_MARK_COLD = 32,     /* its stack had no pages when it was taken */
    G_MARK_TRIM = 64,     /* the sweep leaves it to whoever resumes it to discard its deep pages */
    G_MARK_OPAQUE = 128,  /* its frames were not all found, so some may lie below its sp (look.h) */
};

enum wait_reason {
    WAIT_CHAN_SEND,
    WAIT_CHAN_RECV,
    WAIT_CHAN_SEND_NIL,
    WAIT_CHAN_RECV_NIL,
    WAIT_SELECT,
    WAIT_SELECT_NO_CASES,
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_MUTEX,
    WAIT_RWMUTEX_LOCK,
    WAIT_RWMUTEX_RLOCK,
    WAIT_WAITGROUP,
    WAIT_COND,
    WAIT_ONCE,
    WAIT_SEMA,
    WAIT_GROUP,
    WAIT_TASK,
    WAIT_WRITER,
    WAIT_CALLBACK, /* for the function of a timer or a hook to return */
};

/* A G's place in the queue of something it waits for, guarded by that thing's lock. It is never on
 * a private stack, and neither is anything that a waker reaches through it. */
struct waiter {
    struct link link;
    struct g *g; /* NULL once it is out of the queue */
    union {
        uint64_t word; /* a channel element that fits */
        void *pointer; /* to one that does not; or whatever the queue's owner likes */
    };
};

/* The locks that a goroutine holds (held_locks.h). */
struct held_locks {
    uint16_t noted[2];
    uint8_t more;     /* the units of any that there was no room for */
    uint8_t read_row; /* where it last counted itself as a reader (sync/readers.h) */
};

struct g {
    struct stack stack;

    /* The owner's. */
    _Atomic(void *) sp; /* its suspended stack; NULL until it has switched away */
    struct m *m;        /* the M that it last ran on */
    _Atomic uint8_t state;
    _Atomic uint8_t marks;
    _Atomic uint8_t reason;    /* enum wait_reason */
    bool contested;            /* more than one party may end this wait, so they race for `claim` */
    _Atomic uint8_t claim;     /* enum claim */
    bool tied;                 /* only its own thread can run it: a guest, or thread_locks > 0 */
    _Atomic turn_record turns; /* a waker or the monitor may read it just before it changes */
    uint8_t priority;          /* enum priority */
    bool private_stack;
    uint8_t cache; /* which of a P's it goes to when it ends, or NO_CACHE */
    bool is_timed; /* its wait for a P may be one of latency.h's samples */
    uint32_t thread_locks : 24;
    uint32_t ctx_branch : 8; /* the branch of ctx that lists it (sync/ctx_record.h) */
    int16_t result;          /* of the wait, from whoever claimed it */
    struct held_locks held_locks;
    struct waiter waiter;          /* for a wait on one thing */
    _Atomic int64_t waiting_since; /* when it last stopped, to within a few milliseconds */
    const _Atomic int *ctx_error;  /* nonzero once ctx has ended */
    struct newg origin;

    /* The goroutine's own. Each is NULL again by the time it ends. */
    gort_ctx *ctx;
    struct link ctx_link; /* under that branch's lock */
    gort_defer *defers;
    struct unwinding *unwinding; /* the innermost panic or gort_recover */
    struct locals *locals;       /* its values of gort_keys */
    struct stack *segments;      /* from gort_grow_stack */
    void *scratch;               /* memory off the stack that holds the elements of this wait */

    struct waitq_head { /* waitq.c's */
        const void *address;
        struct g *next;
    } waitq;
    struct packed_stack *packed;
    struct timer deadline; /* within one cache line */
    void *tool_state;      /* a sanitizer's */
};
_Static_assert(sizeof(struct g) <= STACK_RECORD_SIZE, "a G must fit in the record of a stack");

/* A plain thread's G, and what it sleeps on. */
struct guest {
    struct g g;
    struct note note;
};

static inline void gort__guest_wake(struct g *g) {
    gort__note_wake(&CONTAINER_OF(g, struct guest, g)->note);
}

#define G_BIT(state) (1U << (state))

static inline bool gort__g_move_is_legal(enum g_state from, enum g_state to) {
    static const uint8_t next_states[] = {
        [G_IDLE] = G_BIT(G_RUNNABLE),
        [G_RUNNABLE] = G_BIT(G_RUNNING),
        [G_RUNNING] = G_BIT(G_RUNNABLE) | G_BIT(G_WAITING) | G_BIT(G_SYSCALL) | G_BIT(G_PREEMPTED) |
                      G_BIT(G_DEAD),
        [G_SYSCALL] = G_BIT(G_RUNNING) | G_BIT(G_RUNNABLE) | G_BIT(G_WAITING) | G_BIT(G_PREEMPTED),
        [G_WAITING] = G_BIT(G_RUNNABLE),
        [G_PREEMPTED] = G_BIT(G_RUNNING),
        [G_DEAD] = G_BIT(G_RUNNABLE),
    };
    return next_states[from] & G_BIT(to);
}

static inline enum g_state gort__g_state(const struct g *g) {
    return (enum g_state)load_acquire(&g->state);
}

/* Every change of state. With constant arguments the compiler checks the table. */
ALWAYS_INLINE void gort__g_move(struct g *g, enum g_state from, enum g_state to) {
    GORT_CHECK(gort__g_move_is_legal(from, to), "illegal change of a goroutine's state");
    GORT_CHECK(load_relaxed(&g->state) == from, "a goroutine's state changed behind its owner");
    /* Release: whoever reads G_WAITING from outside also reads the reason. */
    store_release(&g->state, (uint8_t)to);
}

/* For a runnable G: since when it has been. */
static inline int64_t gort__g_queued_at(const struct g *g) {
    int64_t stopped_at = load_relaxed(&g->waiting_since);
    return stopped_at > g->origin.ready_at ? stopped_at : g->origin.ready_at;
}

static inline bool gort__g_is_live(const struct g *g) {
    enum g_state state = gort__g_state(g);
    return state != G_IDLE && state != G_DEAD;
}

/* The next live goroutine of a walk over all of them, or NULL. */
static inline struct g *gort__g_next_live(struct stack_cursor *cursor) {
    struct g *g;
    do {
        g = (struct g *)gort__stack_next(cursor);
    } while (g && !gort__g_is_live(g));
    return g;
}

/* The segment that holds sp, or g's own stack, or NULL if sp is on none of them. */
static inline const struct stack *gort__segment_holding(const struct g *g, const void *sp) {
    for (const struct stack *segment = g->segments; segment; segment = segment->next) {
        if (gort__stack_holds(segment, sp)) {
            return segment;
        }
    }
    /* A guest or a g0 runs on its thread's stack, whose bounds we do not know. */
    return g->stack.arena && gort__stack_holds(&g->stack, sp) ? &g->stack : NULL;
}

/* A FIFO of Gs that its holder owns. It is empty when zeroed. They are linked by stack.next. */
struct g_list {
    struct g *first, *last;
    uint32_t count;
};

static inline struct g *gort__g_following(const struct g *g) {
    return (struct g *)g->stack.next;
}

static inline void gort__g_list_link(struct g_list *list, struct g *g) {
    if (list->first) {
        list->last->stack.next = &g->stack;
    } else {
        list->first = g;
    }
}

static inline void gort__g_list_append(struct g_list *list, struct g *g) {
    g->stack.next = NULL;
    gort__g_list_link(list, g);
    list->last = g;
    list->count++;
}

static inline struct g *gort__g_list_take(struct g_list *list) {
    struct g *g = list->first;
    if (g) {
        list->first = gort__g_following(g);
        list->count--;
    }
    return g;
}

/* Moves all of `from` to the end of `list`. */
static inline void gort__g_list_splice(struct g_list *list, struct g_list *from) {
    if (from->first) {
        gort__g_list_link(list, from->first);
        list->last = from->last;
        list->count += from->count;
        *from = (struct g_list){0};
    }
}

#endif
