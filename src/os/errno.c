/* errno.c: what gort.h turns `errno` into. */
#include <gort.h>

int *gort_errno_location(void) {
    int *(*look_up)(void) = __errno_location;
    __asm__ volatile("" : "+r"(look_up)); /* hides that it is const, even from link-time inlining */
    return look_up();
}
