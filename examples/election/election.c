/* election [--fixed]: three hosts elect a leader, and a simulation looks for a moment with two.
 *
 * A host that wants to lead asks the others for a lease. Each grants one to a single host at a
 * time, and with one grant besides its own the asker has a majority. The leader keeps asking, to
 * renew.
 *
 * The leader may crash, and come back with no memory. There is a bug, which only a partition shows.
 * Run the program to see it, then with --fixed. */
#include <gort-sim.h>

#include <err.h>
#include <stdio.h>
#include <string.h>

enum { HOSTS = 3 };
#define LEASE (10 * GORT_SECOND)
#define RENEWAL (LEASE / 4)

static const char *const names[HOSTS] = {"ash", "beech", "cedar"};
static const char *const addresses[HOSTS] = {"ash:7000", "beech:7000", "cedar:7000"};
static bool fixed;

/* ---- The program under test, which knows nothing of the simulation ---- */

struct message {
    enum { ASK, GRANT } kind;
    int from;
    gort_time asked_at; /* by the asker's clock; a grant sends it back */
};

struct node {
    int id;
    gort_duration first_pause, pause; /* before asking; they differ between hosts, to break ties */
    bool has_run;                     /* all that it keeps on its disk */
    gort_fd peers[HOSTS];
    int granted_to;
    gort_time granted_until;
    bool elected;
    gort_time elected_until;
};

static bool has_passed(gort_time time) {
    return gort_since(time) >= 0;
}

/* The bug: a leader waits to be told that it has lost, and one that is cut off never is. */
static bool is_leader(const struct node *node) {
    return node->elected && !(fixed && has_passed(node->elected_until));
}

static bool grant(struct node *node, int asker) {
    if (node->granted_to != asker && !has_passed(node->granted_until))
        return false;
    node->granted_to = asker;
    node->granted_until = gort_after(LEASE);
    node->elected &= asker == node->id;
    return true;
}

/* A datagram may be lost anyway, so an error is no different. */
static void tell(const struct node *node, int peer, struct message message) {
    gort_write(node->peers[peer], &message, sizeof message, NULL, GORT_NO_WAIT);
}

static void ask(struct node *node) {
    struct message request = {ASK, node->id, gort_now()};
    if (!grant(node, node->id))
        return;
    for (int peer = 0; peer < HOSTS; peer++) {
        if (peer != node->id)
            tell(node, peer, request);
    }
}

static void handle(struct node *node, struct message message) {
    if (message.kind == ASK && grant(node, message.from)) {
        tell(node, message.from, (struct message){GRANT, node->id, message.asked_at});
    } else if (message.kind == GRANT && node->granted_to == node->id) {
        /* Counted from the asking, the lease ends here before it does where it was granted. */
        node->elected = true;
        node->elected_until = GORT_TIME(message.asked_at.ns + LEASE);
    }
}

static void run_node(void *arg) {
    struct node *node = arg;
    /* It may have granted a lease in an earlier life, so it grants none until that has run out. */
    node->granted_to = -1;
    node->granted_until = gort_after(node->has_run ? LEASE : 0);
    node->has_run = true;

    gort_fd inbox = gort_listen("udp", ":7000");
    for (int peer = 0; peer < HOSTS; peer++)
        node->peers[peer] = gort_dial("udp", addresses[peer], GORT_FOREVER);

    gort_time next_ask = gort_after(node->first_pause);
    for (;;) {
        struct message message;
        ssize_t size = gort_read(inbox, &message, sizeof message, next_ask);
        if (size == sizeof message) {
            handle(node, message);
            if (node->elected && message.kind == GRANT)
                next_ask = gort_after(RENEWAL);
        } else if (size == -ETIMEDOUT) {
            ask(node);
            /* One that gets no answer lets its own grant run out, to give the others a chance. */
            next_ask = gort_after(LEASE + node->pause);
        }
    }
}

/* ---- The test ---- */

/* Returns how many lead at the end. */
static int watch(const struct node *nodes, int seconds) {
    int leaders = 0;
    for (int second = 0; second < seconds; second++) {
        gort_sleep(GORT_SECOND);
        leaders = is_leader(&nodes[0]) + is_leader(&nodes[1]) + is_leader(&nodes[2]);
        if (leaders > 1)
            gort_panic("%d hosts lead at once", leaders);
    }
    return leaders;
}

static void crash_the_leader(struct node *nodes) {
    while (watch(nodes, 1) == 0)
        continue;
    int id = is_leader(&nodes[0]) ? 0 : is_leader(&nodes[1]) ? 1 : 2;
    gort_sim_crash(names[id]);
    nodes[id].elected = false;
    watch(nodes, 1 + (int)gort_sim_random(30));
    gort_sim_go(names[id], run_node, &nodes[id]);
}

enum trouble { NONE, CRASH, PARTITION };

static void elect(void *arg) {
    const enum trouble *trouble = arg;
    for (int id = 0; id < HOSTS; id++)
        gort_sim_set_host(names[id]); /* so that each can look up the others */
    gort_sim_set_host("test");
    struct node nodes[HOSTS];
    for (int id = 0; id < HOSTS; id++) {
        nodes[id] = (struct node){.id = id,
                                  .first_pause = (gort_duration)gort_sim_random(GORT_SECOND),
                                  .pause = (id + 1) * GORT_SECOND};
        gort_sim_go(names[id], run_node, &nodes[id]);
    }

    watch(nodes, 5);
    if (*trouble == CRASH) {
        crash_the_leader(nodes);
    } else if (*trouble == PARTITION) {
        gort_sim_partition(names[gort_sim_random(HOSTS)], NULL);
        watch(nodes, 1 + (int)gort_sim_random(30));
        gort_sim_heal(NULL, NULL);
    }
    if (watch(nodes, 120) == 0)
        gort_panic("nobody leads, two minutes after the trouble has ended");

    for (int id = 0; id < HOSTS; id++)
        gort_sim_crash(names[id]); /* a run lasts until every goroutine has gone */
}

static bool passes(const char *title, enum trouble trouble) {
    gort_sim_result result;
    int verdict = gort_sim_run(&(gort_sim_options){.runs = 200}, elect, &trouble, &result);
    if (verdict < 0)
        errx(2, "cannot simulate: %s", strerror(-verdict));
    if (verdict == 0)
        printf("%s: every run passed\n", title);
    else
        printf("%s: seed %llu failed: %s\n", title, (unsigned long long)result.seed,
               result.message);
    return verdict == 0;
}

int main(int argc, char **argv) {
    fixed = argc == 2 && strcmp(argv[1], "--fixed") == 0;
    if (argc > 1 && !fixed)
        errx(2, "usage: election [--fixed]");
    bool passed = passes("a sound network", NONE) && passes("a crash", CRASH) &&
                  passes("a partition", PARTITION);
    return passed ? 0 : 1;
}
