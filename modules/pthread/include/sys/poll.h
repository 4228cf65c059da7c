/* sys/poll.h: libc's, without glibc's fortified `poll`, which calls the real one by another name.
 */
#pragma GCC system_header
#include <features.h>

#pragma push_macro("__USE_FORTIFY_LEVEL")
#undef __USE_FORTIFY_LEVEL
#define __USE_FORTIFY_LEVEL 0
#include_next <sys/poll.h>
#pragma pop_macro("__USE_FORTIFY_LEVEL")
