/* controls.c: what a test can ask of the simulation from inside a run. */
#include "controls.h"

#include "discard.h"
#include "history.h"
#include "network.h"

/* Calls of gort_sim_go that come this close together make one restart. */
#define RESTART_TIME MILLISECOND

static uint32_t faults_asked[FAULT_KINDS];

void gort__sim_controls_begin(void) {
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        faults_asked[kind] = 0;
    }
}

static void begin(const char *call, uintptr_t object, const void *site) {
    if (!gort__sim_is_here()) {
        gort__fatal("%s was called outside gort_sim_run", call);
    }
    gort__sim_call_begin(call, object, site);
}

#define BEGIN() begin(__func__, OBJECT_NONE, __builtin_return_address(0))

/* A script may leave out a fault that the test asks for. */
static bool takes_place(enum choice_kind kind) {
    struct spot spot = {{++faults_asked[kind]}};
    uint64_t value = gort__sim_choice(kind, spot, 1);
    gort__sim_chosen(kind, spot, value);
    return value != 0;
}

uint64_t gort_sim_random(uint64_t limit) {
    BEGIN();
    return gort__sim_wide_below(&gort__sim.test_random, limit);
}

/* ---- Hosts ---- */

static int move_to(const char *name) {
    int host = gort__sim_host_make(name);
    if (host < 0) {
        return host;
    }
    gort__sim.host = host;
    if (gort__sim_host(host)->is_down) {
        gort__sim_host(host)->is_down = false;
        gort__sim_history_add("%s starts again", gort__sim_host_name(host));
        gort__sim_network_restart(host);
    }
    return 0;
}

int gort_sim_set_host(const char *name) {
    BEGIN();
    return move_to(name);
}

const char *gort_sim_host(void) {
    begin(__func__, OBJECT_QUIET, __builtin_return_address(0));
    return gort__sim_host_name(gort__sim.host);
}

/* The restart after a crash that was left out is left out too. */
static bool is_needless_restart(struct host *host) {
    if (host->spared_until == NEVER) {
        host->spared_until = gort__sim_after(RESTART_TIME);
    }
    return gort__sim.now < host->spared_until;
}

int gort_sim_go(const char *host, gort_fn fn, void *arg) {
    BEGIN();
    int home = gort__sim.host;
    int error = fn ? move_to(host) : -EINVAL;
    if (!error && !is_needless_restart(gort__sim_host(gort__sim.host))) {
        error = gort_go(fn, arg);
    }
    gort__sim.host = home;
    return error;
}

int gort_sim_crash(const char *name) {
    BEGIN();
    int number = name ? gort__sim_host_find(name) : -EINVAL;
    if (number < 0 || number == gort__sim.host) {
        return number < 0 ? number : -EINVAL;
    }
    struct host *host = gort__sim_host(number);
    if (host->is_down) {
        return 0;
    }
    host->spared_until = takes_place(CHOICE_CRASH) ? 0 : NEVER;
    if (host->spared_until == 0) {
        gort__sim_history_add("%s crashes", host->name);
        host->is_down = true;
        host->crashes++;
        gort__sim_clock_crash(number);
        gort__sim_network_crash(number);
        gort__sim_discard_host(number);
    }
    return 0;
}

/* ---- Routes ---- */

enum change { CUT, MEND, RESET, SET_LOSS, SET_DELAY };

/* Returns whether that is news. */
static bool change_route(int a, int b, enum change change, const struct route *values) {
    struct route *route = gort__sim_route(a, b), before = *route;
    if (change == CUT || change == MEND) {
        route->cut = change == CUT;
    } else if (change == RESET) {
        gort__sim_network_reset(a, b);
    } else if (change == SET_LOSS) {
        route->loss = values->loss;
    } else {
        route->least_delay = values->least_delay;
        route->most_delay = values->most_delay;
    }
    return change == CUT || change == RESET || route->cut != before.cut ||
           route->loss != before.loss || route->least_delay != before.least_delay ||
           route->most_delay != before.most_delay;
}

static void note_change(const char *a, const char *b, enum change change, struct route values) {
    char link[160];
    gort__format(link, sizeof link, a || b ? "%s - %s" : "all links", a ? a : b,
                 a && b ? b : "the rest");
    if (change == SET_LOSS) {
        gort__sim_history_add("loss of %d%%: %s", values.loss, link);
    } else if (change == SET_DELAY) {
        gort__sim_history_add("delay of %s to %s s: %s", gort__sim_seconds(values.least_delay).text,
                              gort__sim_seconds(values.most_delay).text, link);
    } else {
        static const char *const words[] = {
            [CUT] = "partition", [MEND] = "heal", [RESET] = "reset"};
        gort__sim_history_add("%s: %s", words[change], link);
    }
}

static int change_routes(const char *a_name, const char *b_name, enum change change,
                         struct route values) {
    int a = a_name ? gort__sim_host_find(a_name) : 0;
    int b = b_name ? gort__sim_host_find(b_name) : 0;
    if (a < 0 || b < 0) {
        return -ENXIO;
    }
    if ((change == CUT && !takes_place(CHOICE_PARTITION)) ||
        (change == RESET && !takes_place(CHOICE_RESET))) {
        return 0;
    }
    bool is_news = false;
    int last = gort__sim_host_count() - 1;
    for (int i = a; i <= (a_name ? a : last); i++) {
        for (int j = b; j <= (b_name ? b : last); j++) {
            if (i != j || (a_name && b_name)) {
                is_news |= change_route(i, j, change, &values);
            }
        }
    }
    if (is_news) {
        note_change(a_name, b_name, change, values);
    }
    gort__sim_network_review();
    return 0;
}

int gort_sim_partition(const char *a, const char *b) {
    BEGIN();
    return change_routes(a, b, CUT, (struct route){0});
}

int gort_sim_heal(const char *a, const char *b) {
    BEGIN();
    return change_routes(a, b, MEND, (struct route){0});
}

int gort_sim_reset(const char *a, const char *b) {
    BEGIN();
    return change_routes(a, b, RESET, (struct route){0});
}

int gort_sim_lose(const char *a, const char *b, int percent) {
    BEGIN();
    return percent < 0 || percent > 100
               ? -EINVAL
               : change_routes(a, b, SET_LOSS, (struct route){.loss = (uint8_t)percent});
}

int gort_sim_delay(const char *a, const char *b, gort_duration least, gort_duration most) {
    BEGIN();
    return least < 0 || most < least
               ? -EINVAL
               : change_routes(a, b, SET_DELAY,
                               (struct route){.least_delay = least, .most_delay = most});
}
