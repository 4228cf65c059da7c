#include "base/random.h"

#include "arch/arch.h"
#include "os/clock.h"
#include "os/wait.h"

uint64_t gort__random_seed(void) {
    static _Atomic uint64_t issued;
    uint64_t base = gort__options.shuffle ? gort__options.shuffle_seed : (uint64_t)gort__os_now();
    return base + (atomic_fetch_add(&issued, 1) + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Not inlined, so that the thread-local's address outlives no switch. */
SIM_REPLACES NOINLINE uint32_t gort__thread_random_below(uint32_t limit) {
    static THREAD_LOCAL uint64_t state;
    if (state == 0) {
        state = gort__random_seed();
    }
    return gort__random_below(&state, limit);
}

/* Mostly about as long as a cache miss or two, and now and then as long as losing the core. */
void gort__shuffle_delay(void) {
    if (gort__thread_random_below(512) == 0) {
        gort__os_nap(20 * MICROSECOND);
    }
    for (uint32_t i = gort__thread_random_below(64); i > 0; i--) {
        gort__arch_pause();
    }
}
