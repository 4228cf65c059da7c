/* machine.c: machine.h on a modelled machine of up to 192 CPUs.
 *
 * Code that is compiled with -fsanitize=thread is linked with this folder in place of libtsan, and
 * hook.sh sends its calls of NAME to hook_NAME wherever that is defined here. The model knows
 * nothing of gort, but needs waits to go through syscall() and spins through __builtin_ia32_pause.
 * It is for x86-64 and glibc. docs/performance.md says what it cannot see. */
#include "../machine.h"

#include <asm/hwcap2.h>
#include <malloc.h>
#include <sys/auxv.h>

#include "lines.h"
#include "threads.h"

static int64_t counted;

void machine_work(int64_t ns) {
    for (picos left = ns * NS; left > 0;) {
        picos to_tick = MAX(self->next_tick - now, 1), stride = MIN(to_tick, LONGEST_STRIDE);
        picos part = MIN(left, stride);
        left -= part;
        total.work += part;
        advance(part);
    }
}

void machine_count(int64_t operations) {
    total.operations += operations;
    counted += operations;
}

bool machine_has_counted(int64_t operations) {
    return counted >= operations;
}

void machine_measure(int64_t window_ns) {
    start_warming(now, window_ns * NS);
}

static __attribute__((constructor(101))) void start(void) {
    if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)) {
        die("it needs the FSGSBASE instructions, and Linux 5.9 or later");
    }
    load_costs();
    map_shadow();
    mallopt(M_ARENA_MAX, 8 * cpu_count); /* as glibc would have it on that machine */
    adopt_first_thread();
}
