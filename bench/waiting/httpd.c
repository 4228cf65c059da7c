/* Runs examples/httpd beside workers. The twin of httpdBesideWorkers in ../go/waiting.go.
 *
 *     bench-httpd httpd-mixed PORT
 *
 * The example is compiled unchanged, except that its call of gort_main comes here. */
#undef gort_main

#include "cell.h"
#include "ledger.h"
#include "support.h"

#include <stdio.h>

static int (*example)(int argc, char **argv);

static int run(int argc, char **argv) {
    if (argc != 3 || strcmp(argv[1], "httpd-mixed") != 0 || parse_positive(argv[2]) == 0)
        fail("usage: bench-httpd httpd-mixed PORT");
    static struct ledger unobserved = {.turn_steps = 1000 * STEPS_PER_US, .crowd = 4};
    ledger = &unobserved;
    background_start("loop");
    background_start("sleep");
    background_start("usleep");
    char address[64];
    snprintf(address, sizeof address, "127.0.0.1:%s", argv[2]);
    return example(2, (char *[]){argv[0], address, NULL});
}

__attribute__((noreturn)) void main_beside_workers(int (*fn)(int, char **), int argc, char **argv) {
    example = fn;
    gort_main(run, argc, argv);
}
