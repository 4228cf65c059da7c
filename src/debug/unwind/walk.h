/* walk.h: a backtrace of the calling thread that is safe at any instruction.
 *
 * Profiles need one in a signal handler and under the runtime's locks. The compiler's unwinder will
 * not do there: it may wait for a lock that a preempted goroutine holds, and it faults on a frame
 * that is described wrongly. Frame pointers will not do either, as libc has none. So this reads the
 * same tables, .eh_frame, with no lock and no allocation, and stops at whatever it does not
 * understand or cannot read. It needs up to WALK_STACK_ROOM bytes of stack. */
#ifndef GORT_DEBUG_UNWIND_WALK_H
#define GORT_DEBUG_UNWIND_WALK_H

#include "arch/unwind.h"

enum { WALK_STACK_ROOM = 3 << 10 };

/* Stores an address within each call, innermost first, and returns how many. It alters *registers,
 * which must describe the calling thread. gort__os_unwind_prepare() comes first.
 * `stack_size` bytes from its stack pointer up are known to be readable, and need no asking. */
uint32_t gort__walk(struct registers *registers, size_t stack_size, uintptr_t *pcs, uint32_t most);

#endif
