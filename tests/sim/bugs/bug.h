/* bug.h: small programs, each with one rare bug and its fix.
 *
 * The kinds are those of GoBench (Yuan et al., CGO 2021) and of "Understanding Real-World
 * Concurrency Bugs in Go" (Tu et al., ASPLOS 2019), and a few that need a clock or a network. The
 * programs use nothing but gort.h, so they run on the normal library too. */
#ifndef BUG_H
#define BUG_H

#include <gort-sim.h>

struct bug {
    const char *name;
    gort_fn test;
    int verdict;
    uint64_t flags;
    struct bug *next;
};

/* In alphabetical order. */
extern struct bug *all_bugs;
/* Whether the programs run with their fixes. */
extern bool fixed;

void add_bug(struct bug *bug);
/* Returns NULL if there is none. */
const struct bug *find_bug(const char *name);

/* Heads the function that is the program's test. */
#define BUG(name, verdict, flags)                                   \
    static void name(void);                                         \
    static void run(void *unused) {                                 \
        (void)unused;                                               \
        name();                                                     \
    }                                                               \
    __attribute__((constructor)) static void add(void) {            \
        static struct bug bug = {#name, run, verdict, flags, NULL}; \
        add_bug(&bug);                                              \
    }                                                               \
    static void name(void)

#define EXPECT(condition) ((condition) ? (void)0 : gort_panic("expected %s", #condition))

/* Runs each function in a goroutine of its own, with `arg`, and waits for them all. */
#define TOGETHER(arg, ...) run_together((gort_fn[]){__VA_ARGS__, NULL}, arg)
void run_together(const gort_fn *functions, void *arg);

#endif
