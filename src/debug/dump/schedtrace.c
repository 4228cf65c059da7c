#include "debug/dump/schedtrace.h"

#include "base/options.h"
#include "base/stderr_queue.h"
#include "debug/dump/output.h"
#include "debug/dump/snapshot.h"
#include "sched/state/work.h"

static int64_t started, due;

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static void print_id(struct output *out, const char *label, bool present, uint64_t id) {
    gort__print(out, present ? " %s=%lu" : " %s=nil", label, id);
}

static void print_m_id(struct output *out, const char *label, const struct m *m) {
    print_id(out, label, m != NULL, m ? (uint64_t)m->id : 0);
}

/* Unstarted goroutines count, as they do in Go. */
static uint64_t queue_length(const struct p *p) {
    return gort__p_queued(p, PRIORITY_BACKGROUND);
}

/* There is no global queue. Its length is there for tools that read Go's lines. */
static void print_summary(struct output *out, int64_t now) {
    const struct sched *sched = &gort__sched;
    gort__print(out,
                "SCHED %ldms: gomaxprocs=%d idleprocs=%d threads=%d spinningthreads=%d "
                "needspinning=%d idlethreads=%d runqueue=0",
                (now - started) / MILLISECOND, gort__proc_count(),
                load_relaxed(&sched->idle_p_count),
                load_relaxed(&sched->thread_count) + sched->under_main,
                load_relaxed(&sched->spinning_count), load_relaxed(&sched->thread_wanted),
                load_relaxed(&sched->idle_m_count));
}

static void print_lists(struct output *out) {
    gort__print(out, " [");
    FOR_EACH_P(p) {
        gort__print(out, " %lu", queue_length(p));
    }
    gort__print(out, " ] schedticks=[");
    FOR_EACH_P(p) {
        gort__print(out, " %lu", load_relaxed(&p->switches));
    }
    gort__print(out, " ]\n");
}

static void print_p(struct output *out, const struct p *p) {
    static const int go_numbers[] = {
        [P_IDLE] = 0, [P_RUNNING] = 1, [P_SYSCALL] = 2, [P_STOPPED] = 3, [P_DEAD] = 4};
    gort__print(out, "  P%d: status=%d schedtick=%lu syscalltick=%lu", p->id,
                go_numbers[gort__p_state(p)], load_relaxed(&p->switches),
                load_relaxed(&p->syscalls));
    print_m_id(out, "m", load_relaxed(&p->m));
    gort__print(out, " runqsize=%lu gfreecnt=%u timers=%s\n", queue_length(p),
                p->cached_count[POOL_ORDINARY] + p->cached_count[POOL_PRIVATE],
                truth(gort__timers_next(&p->timers) != NEVER));
}

static void print_m(struct output *out, const struct m *m) {
    const struct p *p = load_relaxed(&m->p);
    const struct g *g = load_relaxed(&m->g);
    gort__print(out, "  M%d:", m->id);
    print_id(out, "p", p != NULL, p ? (uint64_t)p->id : 0);
    print_id(out, "curg", g && g != &m->g0, g ? g->origin.id : 0);
    gort__print(out, " spinning=%s blocked=%s tid=%d\n", truth(m->spinning),
                truth(load_relaxed(&m->resting)), load_relaxed(&m->thread_id));
}

static void print_g(struct output *out, const struct g *g) {
    static const int go_numbers[] = {
        [G_IDLE] = 0,    [G_RUNNABLE] = 1, [G_RUNNING] = 2,  [G_SYSCALL] = 3,
        [G_WAITING] = 4, [G_DEAD] = 6,     [G_PREEMPTED] = 9};
    enum g_state state = gort__g_state(g);
    gort__print(out, "  G%lu: status=%d(%s)", g->origin.id, go_numbers[state],
                state == G_WAITING ? gort__wait_reason_text(g->reason) : "");
    print_m_id(out, "m", state == G_WAITING || state == G_RUNNABLE ? NULL : g->m);
    print_m_id(out, "lockedm", g->thread_locks ? g->m : NULL);
    gort__print(out, "\n");
}

static void print_details(struct output *out) {
    gort__print(out, "\n");
    FOR_EACH_P(p) {
        print_p(out, p);
    }
    FOR_EACH_M(m) {
        if (load_relaxed(&m->thread_id)) {
            print_m(out, m);
        }
    }
    struct stack_cursor cursor = {0};
    for (const struct g *g; (g = gort__g_next_live(&cursor));) {
        print_g(out, g);
    }
}

static void print_state(int64_t now) {
    struct output out = {.never_waits = true};
    print_summary(&out, now);
    if (gort__options.sched_detail) {
        print_details(&out);
    } else {
        print_lists(&out);
    }
    gort__print_flush(&out);
}

void gort__schedtrace_start(void) {
    started = due = gort__options.schedtrace_ms ? gort__os_now() : NEVER;
}

int64_t gort__schedtrace_tick(int64_t now) {
    if (now < due) {
        return due;
    }
    if (gort__stderr_queue_drain()) { /* a line that could not be written now would soon be stale */
        print_state(now);
    }
    due = gort__os_now() + gort__options.schedtrace_ms * MILLISECOND;
    return due;
}
