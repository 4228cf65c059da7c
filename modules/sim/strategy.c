/* strategy.c: every candidate has a priority, and the highest goes next. Strategies differ in when
 * priorities change. None is best for all bugs, so each seed draws one, and its parameters.
 *
 * SAMPLING  Partial order sampling (Yuan, Yang and Gu, CAV 2018). Each step has a random priority,
 *           drawn again when another goroutine uses the same object. So orders that differ only in
 *           unrelated steps do not crowd out those that matter.
 * PCT       Burckhardt et al., ASPLOS 2010. Each goroutine keeps a random priority, and drops below
 *           the rest at a few random steps. The paper takes the run's length from earlier runs. A
 *           seed must replay alone, so here it guesses the length.
 * NOVELTY   The same, but the chance of a drop is in inverse proportion to how often the run has
 *           been at that place. It finds a race in set-up or shutdown however long the middle is.
 * BARRIERS  The same, but everyone drops at a few random places, and so is there at the same time.
 * WALK      Goes on with the same goroutine, and now and then with any. */
#include "strategy.h"

enum strategy { SAMPLING, PCT, NOVELTY, BARRIERS, WALK };

enum {
    /* With more candidates, each choice is among this many, so that it takes constant time. */
    MOST_COMPARED = 64,
    /* Priorities are drawn afresh this often, so that nobody starves beside a loop that polls. */
    FAIRNESS_PERIOD = 1024,
    MOST_DROPS = 4,
    SITE_BITS = 13,
    /* Further places count as much visited. The table never fills, so addresses have no say. */
    MOST_SITES = 1 << (SITE_BITS - 1),
    MANY_VISITS = 1000,
};

static struct {
    struct actor **actors;
    uint32_t count, capacity;
} offered;

static struct plan {
    enum strategy strategy;
    uint64_t random, stall_random;
    bool chooses_after, chooses_at_private, chooses_at_spawns;
    bool drops_in_order; /* those that drop queue up, rather than mingle */
    uint32_t odds;       /* against a change of priority; the meaning depends on the strategy */
    uint32_t length;     /* PCT's guess. A longer run has as many drops in each such stretch */
    uint32_t drop_count; /* PCT's depth, less one */
    uint32_t drops[MOST_DROPS];
    uint32_t stalls_left; /* few, so that a program that retries gets through in the end */
    uint32_t stall_odds;
    bool stalls_by_novelty;

    uint64_t choices; /* so far, counting those with more than one candidate */
    int64_t lowest;
    uint32_t site_count;
} plan;

static struct site {
    uint64_t place;
    uint64_t run;
    uint32_t visits;
    bool is_barrier;
} sites[1 << SITE_BITS];

/* A script may take the strategy's place, so nothing else draws from its generator. */
static uint32_t below(uint32_t limit) {
    return gort__random_below(&plan.random, limit);
}

static bool one_in(uint32_t odds) {
    return below(odds) == 0;
}

void gort__sim_strategy_begin(void) {
    offered.count = 0;
    plan = (struct plan){.random = gort__sim_mix(gort__sim.root, 3),
                         .stall_random = gort__sim_mix(gort__sim.root, 4)};
    plan.strategy = SIM_ONE_OF(SAMPLING, SAMPLING, SAMPLING, PCT, PCT, NOVELTY, NOVELTY, NOVELTY,
                               NOVELTY, BARRIERS, BARRIERS, WALK, WALK);
    plan.chooses_after = !gort__sim_one_in(3);
    plan.chooses_at_private = gort__sim_one_in(3);
    plan.chooses_at_spawns = gort__sim_one_in(2);
    plan.drops_in_order = !gort__sim_one_in(4);
    plan.odds = plan.strategy == SAMPLING ? 1
                : plan.strategy == WALK   ? SIM_ONE_OF(1, 1, 2, 4, 16)
                                          : SIM_ONE_OF(2, 2, 4, 4, 8, 16, 64);
    plan.length = SIM_ONE_OF(8, 16, 16, 32, 32, 64, 128, 256, 1024);
    plan.drop_count = SIM_ONE_OF(0, 1, 1, 2, 2, 3, 3, MOST_DROPS);
    if (gort__sim.flags & GORT_SIM_STALLS) {
        plan.stalls_left = SIM_ONE_OF(0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 8);
        plan.stalls_by_novelty = gort__sim_one_in(2);
        plan.stall_odds = plan.stalls_by_novelty ? SIM_ONE_OF(2, 4, 8, 16, 32)
                                                 : SIM_ONE_OF(4, 8, 16, 32, 64, 256, 1024);
    }
}

/* Leaving some choices out makes each order of the rest likelier. Without those at spawns, a batch
 * of goroutines sets off together. */
bool gort__sim_chooses_before(uintptr_t object) {
    return object == OBJECT_PRIVATE ? plan.chooses_at_private
                                    : object != OBJECT_SPAWN || plan.chooses_at_spawns;
}

bool gort__sim_chooses_after(uintptr_t object) {
    return plan.chooses_after && object != OBJECT_PRIVATE && gort__sim_chooses_before(object);
}

static const struct site *visit(uint64_t place) {
    static const struct site any_further = {.visits = MANY_VISITS};
    size_t index = place * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITE_BITS);
    while (sites[index].run == gort__sim.run_number && sites[index].place != place) {
        index = (index + 1) % COUNT_OF(sites);
    }
    struct site *site = &sites[index];
    if (site->run != gort__sim.run_number) {
        if (plan.site_count == MOST_SITES) {
            return &any_further;
        }
        plan.site_count++;
        bool is_barrier = plan.strategy == BARRIERS && one_in(plan.odds);
        *site = (struct site){place, gort__sim.run_number, 0, is_barrier};
    }
    site->visits += site->visits < MANY_VISITS;
    return site;
}

/* ---- Priorities: ordinary ones, above those that have dropped, above those in a queue ---- */

static int64_t ordinary_priority(void) {
    return (INT64_C(1) << 32) + below(UINT32_MAX);
}

static int64_t dropped_priority(void) {
    return plan.drops_in_order ? --plan.lowest : 1 + (int64_t)below(UINT32_MAX);
}

static bool drops_at(const struct site *site) {
    return plan.strategy == NOVELTY ? one_in(plan.odds * site->visits) : site->is_barrier;
}

void gort__sim_strategy_add(struct actor *actor, uint64_t place, uintptr_t object) {
    const struct site *site = visit(place);
    actor->object = object;
    actor->visits = site->visits;
    if (drops_at(site)) {
        actor->priority = dropped_priority();
    } else if (actor->priority == 0 || plan.strategy == SAMPLING) {
        actor->priority = ordinary_priority();
    }
    if (offered.count == offered.capacity) {
        offered.capacity = 2 * offered.capacity + MOST_COMPARED;
        offered.actors =
            gort__sim_allocate(offered.actors, offered.capacity * sizeof *offered.actors);
    }
    actor->slot = offered.count++;
    offered.actors[actor->slot] = actor;
}

/* With several Ps a yield may return at once, so it does here too, sometimes. */
void gort__sim_strategy_yield(struct actor *actor) {
    if (one_in(plan.strategy == SAMPLING ? 8 : 2)) {
        actor->priority = --plan.lowest;
    }
}

void gort__sim_strategy_remove(struct actor *actor) {
    struct actor *last = offered.actors[--offered.count];
    last->slot = actor->slot;
    offered.actors[last->slot] = last;
}

/* ---- Choosing ---- */

struct window {
    struct actor **actors;
    uint32_t count;
};

static struct window choose_window(void) {
    if (offered.count <= MOST_COMPARED) {
        return (struct window){offered.actors, offered.count};
    }
    uint32_t middle = below(offered.count);
    uint32_t first = middle < MOST_COMPARED / 2 ? 0 : middle - MOST_COMPARED / 2;
    uint32_t left = offered.count - first;
    return (struct window){offered.actors + first, left < MOST_COMPARED ? left : MOST_COMPARED};
}

static struct actor *highest(struct window window) {
    struct actor *best = window.actors[0];
    for (uint32_t i = 1; i < window.count; i++) {
        best = window.actors[i]->priority > best->priority ? window.actors[i] : best;
    }
    return best;
}

static void shuffle(struct window window) {
    for (uint32_t i = 0; i < window.count; i++) {
        window.actors[i]->priority = ordinary_priority();
    }
}

static void drop_if_planned(struct window window) {
    uint32_t place = (uint32_t)(plan.choices % plan.length);
    for (uint32_t i = 0; i < plan.drop_count; i++) {
        if (place == 0) {
            plan.drops[i] = below(plan.length);
        }
        if (place == plan.drops[i]) {
            highest(window)->priority = dropped_priority();
        }
    }
}

static bool conflict(uintptr_t a, uintptr_t b) {
    return a >= OBJECT_ANY && b >= OBJECT_ANY && (a == b || a == OBJECT_ANY || b == OBJECT_ANY);
}

static void redraw_rivals(struct window window, const struct actor *chosen) {
    for (uint32_t i = 0; i < window.count; i++) {
        if (window.actors[i] != chosen && conflict(window.actors[i]->object, chosen->object)) {
            window.actors[i]->priority = ordinary_priority();
        }
    }
}

struct actor *gort__sim_strategy_choose(bool evenly) {
    struct window window = choose_window();
    if (plan.strategy == PCT) {
        drop_if_planned(window);
    }
    if (++plan.choices % FAIRNESS_PERIOD == 0 || evenly ||
        (plan.strategy == WALK && one_in(plan.odds))) {
        shuffle(window);
    }
    struct actor *chosen = highest(window);
    if (plan.strategy == SAMPLING) {
        redraw_rivals(window, chosen);
    }
    return chosen;
}

uint32_t gort__sim_strategy_stall(const struct actor *actor) {
    enum { VARIETIES = 9999 }; /* few digits, for a script */
    uint32_t odds = plan.stall_odds * (plan.stalls_by_novelty ? actor->visits : 1);
    if (plan.stalls_left == 0 || gort__random_below(&plan.stall_random, odds) != 0) {
        return 0;
    }
    plan.stalls_left--;
    return 1 + gort__random_below(&plan.stall_random, VARIETIES);
}
