/* m.h: M, a thread that runs goroutines. Its record stays mapped until the runtime stops. */
#ifndef GORT_SCHED_STATE_M_H
#define GORT_SCHED_STATE_M_H

#include <signal.h>

#include "arch/arch.h"
#include "base/lock.h"
#include "base/note.h"
#include "os/thread.h"
#include "sched/state/g.h"

/* What others want of an M. Each call into the runtime looks at these first (enter.h). */
enum {
    M_PREEMPT = 1,     /* its G has had its time, if its P is still at switch number preempt_at */
    M_OVERDUE = 2,     /* and the signal to say so found it inside the runtime */
    M_RETAKE = 4,      /* somebody is deciding whether to take its P */
    M_NO_P = 8,        /* its G runs on without a P */
    M_FREEZE = 16,     /* the world is being stopped */
    M_FENCE = 32,      /* always set where the kernel has no process-wide barrier */
    M_ANNOUNCED = 64,  /* its G is between gort_syscall_enter and gort_syscall_exit */
    M_DETACHED = 128,  /* with M_NO_P: it was found blocked, and may stay so (detached.h) */
    M_DISPLACED = 256, /* with M_NO_P: its P was wanted for other than background work */
    M_NEW_CODE = 512,  /* C++ code may have been loaded (keep/exceptions.h) */
};

/* The C++ ABI's per-thread record of exceptions in flight. */
struct exceptions {
    void *caught;
    uintptr_t uncaught_count;
};

/* Why a G keeps its thread without having asked to (keep/keep.h). */
enum keep_cause {
    KEEP_NOT,
    KEEP_FOR_OBJECT,        /* one that is stateful, or whose frames cannot be followed */
    KEEP_FOR_UNKNOWN_CODE,  /* a frame's code is in no object */
    KEEP_FOR_FOREIGN_STACK, /* it has switched to a stack that is not gort's */
    KEEP_FOR_DEPTH,         /* it has too many frames to follow */
    KEEP_FOR_EXCEPTION,     /* it may have one in flight that a switch would not carry */
};

enum { KEEPER_SIZE = 48 };

/* The thread writes it. Others may read the last three under m->lock. */
struct keeping {
    uint32_t owned_locks;  /* pthread locks that its G holds, and that know their owner */
    enum keep_cause cause; /* apart from those, and only until its G runs again */
    uintptr_t address;     /* of the frame that is the cause */
    bool is_waiting;       /* its G is stopped, for one of those reasons */
    uint64_t serial;       /* the number of the last such wait, among those of every M */
    char keeper[KEEPER_SIZE];
};

struct m {
    /* Written by the thread itself, except that others change `attention` and a retake clears p. */
    _Atomic bool inside; /* in the runtime, rather than in a goroutine's own code */
    _Atomic unsigned attention;
    _Atomic(struct g *) g; /* what it is running, which may be &g0 */
    _Atomic(struct p *) p;
    int *errno_slot;
    struct exceptions *exceptions;
    struct forks *forks;      /* of its G, or NULL: a short cut for parallel/task.c */
    uint32_t announcements;   /* depth of gort_syscall_enter */
    bool spinning;            /* counted in sched.spinning_count */
    int64_t detached_for;     /* the CPU time that its G has been seen to use while detached */
    uint32_t detached_calls;  /* and the calls into gort that it has made */
    long sleeps_seen;         /* how often its thread had slept, at the last payment */
    struct g *tied_g;         /* the only G that it may run */
    _Atomic bool awaits_tied; /* and that G is not running */
    struct g *chosen; /* for g0: a G that was dequeued but could not be switched to directly */
    struct g *ended;  /* for g0: a G that has ended, to be freed */

    struct keeping keeping;

    /* Where the registers of its G are, for whoever has stopped the world (world.h). */
    _Atomic bool resting;          /* it will do nothing while the world is stopped */
    const ucontext_t *context;     /* if a signal stopped it */
    struct switch_frame *captured; /* if it stopped on entering the runtime */
    struct {                       /* if it is in an announced call */
        struct switch_frame frame;
        char *sp;             /* the caller's: the address just above where `frame` was */
        int64_t began, ended; /* of the last that it made without a P; 0 once it has one */
        _Atomic bool is_away; /* it acts as a plain thread meanwhile, which no signal stops */
    } call;
    enum {
        HALT_NONE,
        HALT_RESTING,
        HALT_ANNOUNCED,
        HALT_ASLEEP
    } halt; /* how the stopper found it */

    /* Under sched.lock. */
    struct link idle_link;
    struct p *next_p; /* set by whoever takes it off a list in order to wake it */
    bool listed;      /* in sched.idle_ms */
    struct m *next_to_wake, *next_ended;

    /* Whoever wakes the note sets the other two first, and the thread reads them once woken. */
    struct note note;
    bool on_wakers_cpu; /* its waker has confined it to one CPU */
    struct os_affinity usual_cpus;

    /* signals.c's. The lock keeps the thread from ending. */
    struct lock lock;
    _Atomic int cpu_timer;    /* negative until it is needed */
    _Atomic bool timer_armed; /* a hint, which saves a system call */
    _Atomic uint64_t preempt_at;
    _Atomic bool signal_owed; /* one has been sent, other than by the timer */
    _Atomic uint32_t signals; /* how many have arrived */
    bool postponed_in_libc;   /* the last one found it there and let it go on */

    /* Fixed while the thread lives. */
    int id;
    _Atomic int thread_id; /* 0 while the record has no thread */
    bool is_main;          /* the thread that called gort_main */
    struct m *next_in_all;
    struct os_thread thread;
    stack_t signal_stack, previous_signal_stack;
    struct exceptions no_exceptions; /* where `exceptions` points in a program without C++ */
    struct g g0;
};

/* Read it through gort__current_m(). */
extern INTERNAL THREAD_LOCAL struct m *gort__m;

/* NULL on a plain thread. */
ALWAYS_INLINE struct m *gort__current_m(void) {
    struct m *m;
    GORT_ARCH_READ_TLS(m, gort__m);
    return m;
}

#endif
