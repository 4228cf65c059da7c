#include "sim.h"

#include <stdlib.h>
#include <string.h>

#include "base/race.h"
#include "os/memory.h"

struct sim gort__sim;

void gort__sim_fail(int verdict, const char *format, ...) {
    if (gort__sim.verdict == 0) {
        gort__sim.verdict = verdict;
        va_list arguments;
        va_start(arguments, format);
        gort__vformat(gort__sim.message, sizeof gort__sim.message, format, arguments);
        va_end(arguments);
    }
}

int gort__sim_refuse(const char *what) {
    static _Atomic(const char *) said[32];
    for (size_t i = 0; i < COUNT_OF(said); i++) {
        const char *before = NULL;
        if (atomic_compare_exchange_strong(&said[i], &before, what)) {
            gort__warn("gort-sim cannot simulate %s, so the call fails", what);
        }
        if (!before || strcmp(before, what) == 0) {
            break;
        }
    }
    return -ENOTSUP;
}

void gort__sim_on_spare_stack(gort_fn fn, void *arg) {
    enum { SIZE = 1 << 20 };
    char *stack = gort__os_map(SIZE);
    if (stack) {
        gort__arch_call_on(stack + SIZE, fn, arg);
        gort__os_unmap(stack, SIZE);
    } else {
        fn(arg);
    }
}

void *gort__sim_allocate(void *old, size_t size) {
    gort__race_ignore_begin();
    void *memory = realloc(old, size);
    gort__race_ignore_end();
    if (!memory) {
        gort__fatal("gort-sim is out of memory");
    }
    return memory;
}

void gort__sim_free(void *memory) {
    gort__race_ignore_begin();
    free(memory);
    gort__race_ignore_end();
}
