/* calls.h: what unwinding needs when only the stack pointer and the pc are known. */
#ifndef GORT_ARCH_CALLS_H
#define GORT_ARCH_CALLS_H

#include <stdbool.h>

#include "arch/unwind.h"

/* The port's part:
 *   returns_from   whether `word` is an address just after a call to `function`. It reads only what
 *                  `is_code` accepts, and the pointers that such code names. It may always say no;
 *   locals_size    how far the prologue of `function` lowers the stack pointer once it has set the
 *                  frame pointer and saved registers; or -1 if that cannot be told. */

#ifdef __x86_64__

/* For an instruction that ends at `end` with a displacement. */
static inline uintptr_t gort__arch_operand(uintptr_t end) {
    int32_t displacement;
    memcpy(&displacement, (const char *)end - sizeof displacement, sizeof displacement);
    return end + (uintptr_t)(intptr_t)displacement;
}

static inline bool gort__arch_code_is(uintptr_t code, const char *bytes) {
    return memcmp((const char *)code, bytes, strlen(bytes)) == 0;
}

/* A call goes straight there, through the GOT, or to a stub that jumps through the GOT. */
static inline bool gort__arch_returns_from(uintptr_t word, uintptr_t function,
                                           bool (*is_code)(uintptr_t address)) {
    if (!is_code(word - 5)) {
        return false;
    }
    uintptr_t target = gort__arch_operand(word);
    if (gort__arch_code_is(word - 6, "\xff\x15")) {
        return *(const uintptr_t *)target == function;
    }
    if (!gort__arch_code_is(word - 5, "\xe8") || !is_code(target)) {
        return false;
    }
    uintptr_t jump =
        target + (gort__arch_code_is(target, "\xf3\x0f\x1e\xfa") ? 4 : 0); /* endbr64 */
    jump += gort__arch_code_is(jump, "\xf2");                              /* bnd */
    return target == function || (gort__arch_code_is(jump, "\xff\x25") &&
                                  *(const uintptr_t *)gort__arch_operand(jump + 6) == function);
}

/* Other instructions may come in between, so this searches rather than decodes. */
static inline long gort__arch_locals_size(uintptr_t function) {
    enum { REACH = 48, PROBED_PAGE = 4096 };
    static const char set_frame_pointer[] = "\x48\x89\xe5";
    const char *code = memmem((const char *)function, REACH, set_frame_pointer, 3);
    if (!code) {
        return -1;
    }
    long size = 0;
    for (uintptr_t at = (uintptr_t)code, end = at + REACH; at < end; at++) {
        if (gort__arch_code_is(at, "\x48\x83\xec")) { /* sub $BYTE,%rsp */
            return size + *(const int8_t *)(at + 3);
        }
        if (gort__arch_code_is(at, "\x48\x81\xec")) { /* sub $WORD,%rsp */
            long step = (long)(gort__arch_operand(at + 7) - (at + 7));
            size += step;
            end = step == PROBED_PAGE ? at + REACH : at;
        }
    }
    return size;
}

#else

static inline long gort__arch_locals_size(uintptr_t function) {
    (void)function;
    return -1;
}

/* Any function that makes a call has saved the frame pointer. */
static inline bool gort__arch_returns_from(uintptr_t word, uintptr_t function,
                                           bool (*is_code)(uintptr_t address)) {
    (void)word, (void)function, (void)is_code;
    return false;
}

#endif

#endif
