/* sharing.c: counts what Ps share, which is what would limit many cores, and prints it at exit.
 *
 * The linker puts these in front of the runtime's own functions. Only a build with GORT_CHECKS
 * calls the first. docs/performance.md lists what else is shared. */
#include <stdatomic.h>
#include <stdio.h>

#include "sched/loop/steal.h"
#include "sched/proc/retake.h"

static struct {
    atomic_ulong locks[RANK_LEAF + 1];
    atomic_ulong searches, ps_searched;
    atomic_ulong thefts, victims;
    atomic_ulong polls, polled;
    atomic_ulong barriers, retaken;
} counts;

void __real_gort__rank_acquire(enum lock_rank rank);
void __wrap_gort__rank_acquire(enum lock_rank rank) {
    counts.locks[rank]++;
    __real_gort__rank_acquire(rank);
}

struct g *__real_gort__search(struct m *m, struct p *p);
struct g *__wrap_gort__search(struct m *m, struct p *p) {
    counts.searches++;
    FOR_EACH_ACTIVE_P(other) {
        counts.ps_searched += other != p;
    }
    return __real_gort__search(m, p);
}

void __real_gort__steal_patiently(struct p *p, struct p *const *victims, size_t count);
void __wrap_gort__steal_patiently(struct p *p, struct p *const *victims, size_t count) {
    counts.thefts++;
    counts.victims += count;
    __real_gort__steal_patiently(p, victims, count);
}

void __real_gort__poller_poll(int64_t now, struct g_list *woken);
void __wrap_gort__poller_poll(int64_t now, struct g_list *woken) {
    uint32_t before = woken->count;
    __real_gort__poller_poll(now, woken);
    counts.polls++;
    counts.polled += woken->count - before;
}

void __real_gort__retake(struct retake *retakes, size_t count);
void __wrap_gort__retake(struct retake *retakes, size_t count) {
    __real_gort__retake(retakes, count);
    counts.barriers += count > 0;
    for (size_t i = 0; i < count; i++) {
        counts.retaken += retakes[i].from != NULL;
    }
}

static void print_pair(const char *name, unsigned long count, const char *what, unsigned long sum) {
    printf("%s %lu, each with %.1f %s\n", name, count, count ? (double)sum / (double)count : 0,
           what);
}

__attribute__((destructor)) static void print_counts(void) {
    printf("locks: scheduler %lu, backlog and callbacks %lu, stacks %lu\n",
           counts.locks[RANK_SCHED], counts.locks[RANK_GLOBAL_NEWQ], counts.locks[RANK_STACK]);
    print_pair("searches", counts.searches, "other Ps to read", counts.ps_searched);
    print_pair("attempts to steal", counts.thefts, "victims", counts.victims);
    print_pair("polls", counts.polls, "goroutines woken", counts.polled);
    print_pair("barriers", counts.barriers, "Ps retaken", counts.retaken);
}
