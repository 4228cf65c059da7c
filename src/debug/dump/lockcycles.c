/* lockcycles.c: a search of the graph in which each waiter points to the holder of its lock.
 *
 * Nothing is stopped. The graph has only goroutines whose waits began well before the search did.
 * Each was parked from then until it was looked at, and a parked goroutine takes no lock, so a
 * cycle among them was whole at the start of the search.
 *
 * A cycle is closed by the latest of its waits. It is reported by the first search that is late
 * enough to include that one, and so only once. */
#include "debug/dump/lockcycles.h"

#include "base/observers.h"
#include "base/options.h"
#include "debug/dump/listing.h"
#include "os/memory.h"
#include "sync/mutex.h"

#define SEARCH_INTERVAL (300 * MILLISECOND)
#define SETTLED (300 * MILLISECOND) /* far more than the error in a G's waiting_since */

static int64_t due;
static int64_t searched_until; /* the latest wait that the last search included */

struct node {
    uint64_t id, owner; /* an id of 0 is a free slot */
    const struct g *g;
    int64_t since;
    const struct node *reached_from; /* where the walk that first got here began */
};

/* A hash table by id, which is at most half full. */
struct graph {
    struct node *nodes;
    size_t size;
    int64_t until;
};

static bool is_settled_lock_waiter(const struct g *g, int64_t until) {
    return gort__g_state(g) == G_WAITING &&
           (g->reason == WAIT_MUTEX || g->reason == WAIT_RWMUTEX_LOCK ||
            g->reason == WAIT_RWMUTEX_RLOCK) &&
           load_acquire(&g->sp) && g->waiting_since <= until;
}

static struct node *slot_for(const struct graph *graph, uint64_t id) {
    size_t slot = (id * UINT64_C(0x9e3779b97f4a7c15) >> 32) % graph->size;
    while (graph->nodes[slot].id != 0 && graph->nodes[slot].id != id) {
        slot = (slot + 1) % graph->size;
    }
    return &graph->nodes[slot];
}

/* A step: the goroutine may wake and free the lock. */
static void read_owner(void *arg) {
    struct node *node = arg;
    node->owner = gort__mutex_awaited_owner(node->g);
}

static void fill(struct graph *graph, struct protection *protection) {
    size_t room = graph->size / 2;
    struct stack_cursor cursor = {0};
    for (const struct g *g; room > 0 && (g = gort__g_next_live(&cursor));) {
        struct node node = {.id = g->origin.id, .g = g, .since = g->waiting_since};
        if (is_settled_lock_waiter(g, graph->until) &&
            gort__protection_compute(protection, read_owner, &node) == STEP_DONE &&
            node.owner != 0 && is_settled_lock_waiter(g, graph->until)) {
            *slot_for(graph, node.id) = node;
            room--;
        }
    }
}

static void report_if_new(const struct graph *graph, const struct node *first,
                          struct protection *protection) {
    int64_t closed = first->since;
    for (const struct node *node = first; (node = slot_for(graph, node->owner)) != first;) {
        closed = node->since > closed ? node->since : closed;
    }
    if (closed <= searched_until) {
        return;
    }
    struct output out = {.protection = protection, .never_waits = true};
    struct snapshot snapshot;
    gort__snapshot_open(&snapshot, protection);
    gort__print(&out, "gort: lock cycle: goroutine %lu", first->id);
    const struct node *node = first;
    do {
        gort__print(&out, "%s waits for goroutine %lu", node == first ? "" : ", which",
                    node->owner);
        gort__snapshot_add(&snapshot, node->g, NULL);
        node = slot_for(graph, node->owner);
    } while (node != first);
    gort__print(&out, "\n\n");
    gort__print_flush(&out); /* reading the symbols may take a while */
    gort__listing_print(&out, &snapshot, 0);
    gort__snapshot_close(&snapshot);
}

/* Each node has one way out, so a walk that meets its own trail has found a cycle. */
static void search(const struct graph *graph, struct protection *protection) {
    for (struct node *start = graph->nodes; start < graph->nodes + graph->size; start++) {
        if (start->reached_from) {
            continue;
        }
        struct node *node = start;
        for (; node->id != 0 && !node->reached_from; node = slot_for(graph, node->owner)) {
            node->reached_from = start;
        }
        if (node->reached_from == start) {
            report_if_new(graph, node, protection);
        }
    }
}

static void search_waits_until(int64_t until) {
    struct graph graph = {.until = until};
    bool any_new = false;
    struct stack_cursor cursor = {0};
    for (const struct g *g; (g = gort__g_next_live(&cursor));) {
        if (is_settled_lock_waiter(g, until)) {
            graph.size += 2;
            any_new |= g->waiting_since > searched_until;
        }
    }
    if (any_new) {
        graph.nodes = gort__os_map(graph.size * sizeof *graph.nodes);
        if (!graph.nodes) {
            return;
        }
        struct protection protection;
        gort__protection_begin(&protection, false);
        fill(&graph, &protection);
        search(&graph, &protection);
        gort__protection_end(&protection);
        gort__os_unmap(graph.nodes, graph.size * sizeof *graph.nodes);
    }
    searched_until = until;
}

void gort__lockcycles_start(void) {
    due = gort__options.lock_cycles ? 0 : NEVER;
    searched_until = INT64_MIN;
    if (gort__options.lock_cycles) {
        atomic_fetch_or(&gort__observers, OBSERVER_LOCK_CYCLES);
    }
}

void gort__lockcycles_stop(void) {
    atomic_fetch_and(&gort__observers, ~(unsigned)OBSERVER_LOCK_CYCLES);
}

int64_t gort__lockcycles_tick(int64_t now) {
    if (now >= due) {
        search_waits_until(now - SETTLED);
        due = gort__os_now() + SEARCH_INTERVAL;
    }
    return due;
}
