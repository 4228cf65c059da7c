/* errno.h: libc's, with an errno that follows the goroutine from thread to thread. */
#pragma GCC system_header
#include_next <errno.h>

#ifndef __ASSEMBLER__
#pragma GCC visibility push(default)
int *gort__errno(void) __asm__("gort_errno_location");
#pragma GCC visibility pop

/* In `errno = call_that_parks()` gcc would find the address first, and so write to the old thread's
 * errno, unless the object is atomic. clang always makes the call first. */
#undef errno
#ifdef __clang__
#define errno (*gort__errno())
#else
#define errno (*__extension__(_Atomic int *) gort__errno())
#endif
#endif
