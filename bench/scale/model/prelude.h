/* prelude.h: included first in all the code that runs on the model. */
#ifndef SCALE_PRELUDE_H
#define SCALE_PRELUDE_H

void machine_pause(void);
void machine_prefetch(const void *address);
#define __builtin_ia32_pause machine_pause
#define __builtin_prefetch(address, ...) machine_prefetch(address)

/* The compiler's own calls still reach accesses.c, but code that looks for ThreadSanitizer finds
 * none. */
#undef __SANITIZE_THREAD__
#define __tsan_init absent_tsan_init
#define __tsan_func_entry absent_tsan_func_entry
#define __tsan_func_exit absent_tsan_func_exit

#endif
