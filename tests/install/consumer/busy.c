/* An ordinary program for perf and gdb to look at: it computes, and passes the results on. */
#include <gort.h>

__attribute__((noinline)) static void produce(void *ch) {
    for (int i = 0; i < 2000000; i++) {
        for (volatile int step = 0; step < 20; step++) {
        }
        gort_chan_send(ch, &i);
    }
    gort_chan_close(ch);
}

/* So that a debugger that stops in produce finds the receiver waiting. */
static void produce_once_awaited(void *ch) {
    for (gort_stats stats = {0}; stats.goroutines_waiting == 0; gort_yield()) {
        gort_read_stats(&stats, sizeof stats);
    }
    produce(ch);
}

static int run(int argc, char **argv) {
    (void)argc;
    (void)argv;
    gort_chan *ch = gort_chan_new(sizeof(int), 0);
    gort_go(produce_once_awaited, ch);
    while (gort_chan_recv(ch, NULL) == 0) {
    }
    return 0;
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
