/* pace.c: a function of its own, so that gort-sim can replace it. */
#include "parallel/pace.h"

#include "sched/goroutine/enter.h"

SIM_REPLACES void gort__between_pieces(void) {
    if (gort__current_m()) {
        gort__checkpoint();
    }
}
