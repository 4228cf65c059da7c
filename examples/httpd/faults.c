/* faults.c: four paths, each with a fault that one kind of profile finds. See docs/profiling.md. */
#include "faults.h"

#include <gort-inspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As if each were in a file of its own, so that none is inlined or left by a tail call. */
#define SEPARATE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

/* ---- /search: a hot function ---- */

static SEPARATE int compare_titles(const void *a, const void *b) {
    char left[32];
    char right[32];
    snprintf(left, sizeof left, "%d", *(const int *)a); /* formats both, at every comparison */
    snprintf(right, sizeof right, "%d", *(const int *)b);
    return strcmp(left, right);
}

static SEPARATE void search(void) {
    int titles[1000];
    for (int i = 0; i < 1000; i++)
        titles[i] = i * 7919 % 1000;
    qsort(titles, 1000, sizeof *titles, compare_titles);
}

/* ---- /count: a contended lock ---- */

static gort_mutex counter_lock;
static long counter;

static SEPARATE void count_visit(void) {
    gort_mutex_lock(&counter_lock);
    counter++;
    gort_mutex_unlock(&counter_lock);
    NO_TAIL_CALL();
}

static SEPARATE void save_counter(void) {
    gort_mutex_lock(&counter_lock);
    gort_sleep(5 * GORT_MILLISECOND); /* a slow disk, with the lock held */
    gort_mutex_unlock(&counter_lock);
    NO_TAIL_CALL();
}

static void count(void) {
    count_visit();
    save_counter();
}

/* ---- /order: a long wait ---- */

static gort_chan *orders;

static void ship_orders(void *unused) { /* there is only one of these */
    (void)unused;
    while (gort_chan_recv(orders, NULL) == 0)
        gort_sleep(20 * GORT_MILLISECOND);
}

static SEPARATE void place_order(void) {
    gort_chan_send(orders, NULL);
    NO_TAIL_CALL();
}

/* ---- /price: a leak ---- */

static void ask_supplier(void *reply) {
    GORT_DEFER_RELEASE((gort_chan *)reply);
    gort_sleep(20 * GORT_MILLISECOND);
    gort_chan_send(reply, NULL); /* it has no buffer, and nobody is listening any more */
}

static SEPARATE void quote_price(void) {
    gort_chan *reply = gort_chan_new(0, 0);
    if (reply && gort_go(ask_supplier, gort_chan_retain(reply)) < 0)
        gort_chan_release(reply);
    gort_chan_recv_until(reply, NULL, gort_after(10 * GORT_MILLISECOND));
    gort_chan_release(reply);
}

bool faults_serve(struct text path) {
    static const struct {
        const char *path;
        void (*serve)(void);
    } routes[] = {
        {"/search", search}, {"/count", count}, {"/order", place_order}, {"/price", quote_price}};
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (text_is(path, routes[i].path)) {
            gort_set_label("route", routes[i].path);
            routes[i].serve();
            gort_set_label("route", NULL);
            return true;
        }
    }
    return false;
}

bool faults_start(void) {
    const char *address = getenv("INSPECT");
    orders = gort_chan_new(0, 0);
    int result = orders ? gort_go(ship_orders, NULL) : -ENOMEM;
    if (result == 0)
        result = gort_inspect_serve(address ? address : ":6060");
    if (result < 0)
        fprintf(stderr, "cannot start gort-inspect: %s\n", strerror(-result));
    else
        printf("inspecting on port %d\n", result);
    return result >= 0;
}
