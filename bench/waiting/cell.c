/* One cell of the waiting benchmark, for bench-observer to run:
 *
 *     bench-cell FOREGROUND BACKGROUND
 */
#include "cell.h"

#include "ledger.h"
#include "support.h"

static int run(int argc, char **argv) {
    if (argc != 3)
        fail("usage: bench-cell FOREGROUND BACKGROUND");
    ledger_attach();
    foreground_start(argv[1]);
    background_start(argv[2]);
    return gort_sleep(3600 * GORT_SECOND);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
