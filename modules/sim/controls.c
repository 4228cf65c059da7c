/* controls.c: what a test can ask of the simulation from inside a run. */
#include "network.h"

static void begin(const char *call, const void *site) {
    if (!gort__sim_is_here()) {
        gort__fatal("%s was called outside gort_sim_run", call);
    }
    gort__sim_call_begin(call, OBJECT_NONE, site);
}

#define BEGIN() begin(__func__, __builtin_return_address(0))

uint64_t gort_sim_random(uint64_t limit) {
    BEGIN();
    return gort__sim_wide_below(&gort__sim.test_random, limit);
}

/* ---- Hosts ---- */

static int move_to(const char *name) {
    int host = gort__sim_host_make(name);
    gort__sim.host = host < 0 ? gort__sim.host : host;
    return host < 0 ? host : 0;
}

int gort_sim_set_host(const char *name) {
    BEGIN();
    return move_to(name);
}

const char *gort_sim_host(void) {
    BEGIN();
    return gort__sim_host_name(gort__sim.host);
}

int gort_sim_go(const char *host, gort_fn fn, void *arg) {
    BEGIN();
    int home = gort__sim.host;
    int error = move_to(host);
    error = error ? error : gort_go(fn, arg);
    gort__sim.host = home;
    return error;
}

/* ---- Routes ---- */

enum change { CUT, MEND, RESET, SET_LOSS, SET_DELAY };

static void change_route(int a, int b, enum change change, const struct route *values) {
    struct route *route = gort__sim_route(a, b);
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
}

static int change_routes(const char *a_name, const char *b_name, enum change change,
                         struct route values) {
    int a = a_name ? gort__sim_host_find(a_name) : 0;
    int b = b_name ? gort__sim_host_find(b_name) : 0;
    if (a < 0 || b < 0) {
        return -ENXIO;
    }
    int last = gort__sim_host_count() - 1;
    for (int i = a; i <= (a_name ? a : last); i++) {
        for (int j = b; j <= (b_name ? b : last); j++) {
            if (i != j || (a_name && b_name)) {
                change_route(i, j, change, &values);
            }
        }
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
