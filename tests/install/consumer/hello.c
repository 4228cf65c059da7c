/* The least that a program can ask of gort. */
#include <gort.h>

#include <stdio.h>

static void greet(void *text) {
    puts(text);
}

int main(void) {
    gort_waitgroup wg = {0};
    if (gort_waitgroup_go(&wg, greet, "hello") != 0)
        return 1;
    gort_waitgroup_wait(&wg);
    return 0;
}
