/* record.c: sums up costs by their call stack, and prints them when the window ends. */
#include "record.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DEPTH = 5, SITES = 1 << 17, MOST_PROBES = 64, LARGEST_FRAME = 1 << 16 };
enum { ON_HEAP = 0, ON_OWN_STACK = 1 }; /* stand for addresses that have no name */

static struct site {
    struct key {
        uintptr_t kind, what, pcs[DEPTH];
    } key;
    int64_t count;
    picos time;
} sites[SITES];

struct totals total;
int64_t steps, phase_steps = INT64_MAX;
picos phase_ends = NEVER, window_began;
int busy_cpus;

static enum { SETTING_UP, WARMING, FIRST_HALF, SECOND_HALF } phase;
static picos window_length, half_at, busy_counted_at;
static int64_t half_operations;

static uintptr_t subject_of(enum kind kind, uintptr_t what, void **frame) {
    if (kind < SPIN && what - (uintptr_t)frame < 4096) {
        return ON_OWN_STACK;
    }
    return kind >= CALL || is_static(what) ? what : ON_HEAP;
}

void record(enum kind kind, uintptr_t what, void **frame, picos time) {
    if (phase < FIRST_HALF) {
        return;
    }
    struct key key = {.kind = kind, .what = subject_of(kind, what, frame)};
    uint64_t hash = key.what * 31 + kind;
    for (int i = 0; i < DEPTH; i++) {
        key.pcs[i] = (uintptr_t)frame[1];
        hash = (hash ^ key.pcs[i]) * UINT64_C(0x9e3779b97f4a7c15);
        if ((uintptr_t)frame[0] - (uintptr_t)frame - 1 > LARGEST_FRAME) {
            break;
        }
        frame = frame[0];
    }
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        struct site *site = &sites[((hash >> 40) + probe) % SITES];
        if (site->count == 0) {
            site->key = key;
        }
        if (memcmp(&site->key, &key, sizeof key) == 0) {
            site->count++;
            site->time += time;
            return;
        }
    }
}

void change_busy_cpus(int change, picos at) {
    if (at > busy_counted_at) {
        total.busy += busy_cpus * (at - busy_counted_at);
        busy_counted_at = at;
    }
    busy_cpus += change;
}

static void print_sites(void) {
    const char *comma = "";
    for (const struct site *site = sites; site < sites + SITES; site++) {
        if (site->count) {
            const uintptr_t *pcs = site->key.pcs;
            printf("%s[%lu,%lu,%ld,%ld,[%lu,%lu,%lu,%lu,%lu]]", comma, site->key.kind,
                   site->key.what, site->count, site->time / NS, pcs[0], pcs[1], pcs[2], pcs[3],
                   pcs[4]);
            comma = ",";
        }
    }
}

static void report(picos at) {
    printf("{\"ns\":%ld,\"operations\":%ld,\"half_ns\":%ld,\"half_operations\":%ld,",
           (at - window_began) / NS, total.operations, (half_at - window_began) / NS,
           half_operations);
    printf("\"work\":%ld,\"stall\":%ld,\"spin\":%ld,\"kernel\":%ld,\"busy\":%ld,", total.work / NS,
           total.stall / NS, total.spin / NS, total.kernel / NS, total.busy / NS);
    printf("\"transfers\":%ld,\"faults\":%ld,\"threads\":%ld,\"sites\":[", total.transfers,
           total.faults, total.threads);
    print_sites();
    puts("]}");
    fflush(stdout);
    _exit(0);
}

static void start_next_phase(picos at) {
    phase++;
    phase_ends = at + window_length / 2;
    phase_steps = steps + step_budget / 3;
}

void start_warming(picos at, picos window) {
    window_length = window;
    start_next_phase(at);
}

void end_phase(picos at) {
    change_busy_cpus(0, at);
    if (phase == WARMING) {
        total = (struct totals){.threads = total.threads};
        window_began = at;
    } else if (phase == FIRST_HALF) {
        half_at = at;
        half_operations = total.operations;
    } else {
        report(at);
    }
    start_next_phase(at);
}
