/* trace.c: the ways to ask for an execution trace, or for the flight recorder. */
#include "debug/trace/ring.h"
#include "debug/trace/writer.h"
#include "debug/unwind/symbols.h"
#include "sched/goroutine/enter.h"
#include "sched/state/service.h"

/* The first look-up reads the debug information. In the writer, that would overflow the rings. */
static void load_symbols(void *arg) {
    char name[TRACE_NAME_SIZE];
    gort__symbol_name((uintptr_t)arg, name, sizeof name);
}

static int ask(struct order order, bool is_valid) {
    gort__leave(gort__enter_with_p());
    if (order.what == START_TRACE || order.what == WRITE_FLIGHT) {
        gort_grow_stack(SYMBOLS_STACK_ROOM, load_symbols, NULL);
    }
    return is_valid ? gort__writer_order(order) : -EINVAL;
}

SIM_REPLACES int gort_trace_start(const char *path) {
    return ask((struct order){START_TRACE, path, 0}, path != NULL);
}

SIM_REPLACES int gort_trace_stop(void) {
    return ask((struct order){.what = STOP_TRACE}, true);
}

SIM_REPLACES int gort_flight_start(gort_duration window, const char *crash_path) {
    return ask((struct order){START_FLIGHT, crash_path, window}, window > 0);
}

SIM_REPLACES int gort_flight_write(const char *path) {
    return ask((struct order){WRITE_FLIGHT, path, 0}, path != NULL);
}

SIM_REPLACES int gort_flight_stop(void) {
    return ask((struct order){.what = STOP_FLIGHT}, true);
}

/* A destructor rather than an exit handler, so that the trace covers the program's own. */
__attribute__((destructor)) static void stop_both(void) {
    if (gort__writer_is_alive()) {
        gort__writer_order((struct order){.what = STOP_TRACE});
        gort__writer_order((struct order){.what = STOP_FLIGHT});
    }
}

static void order_or_warn(struct order order, const char *what) {
    int result = gort__writer_order(order);
    if (result != 0) {
        gort__warn("cannot write the %s asks for to %s: %s", what,
                   order.path ? order.path : "memory", strerror(-result));
    }
}

static void start_service(void) {
    const struct options *options = &gort__options;
    if (options->trace_path) {
        load_symbols(NULL);
        order_or_warn((struct order){START_TRACE, options->trace_path, 0}, "trace that GORT_TRACE");
    }
    if (options->flight_window > 0) {
        order_or_warn((struct order){START_FLIGHT, options->flight_path, options->flight_window},
                      "recording that GORT_FLIGHT");
    }
}

static void stop_service(void) {
    stop_both();
    gort__trace_rings_free();
}

const struct service gort__trace_service = {.start = start_service, .stop = stop_service};
