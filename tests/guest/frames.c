/* A frame of C for destructors.cpp. The build names the function after the flags that it has. */
#include <gort.h>

void NAME(gort_fn note, const char *letter, gort_fn fn);

#ifdef __EXCEPTIONS
static void note_plus(const gort_fn *note) {
    (*note)("+");
}
#endif

void NAME(gort_fn note, const char *letter, gort_fn fn) {
#ifdef __EXCEPTIONS
    __attribute__((cleanup(note_plus), unused)) gort_fn attribute = note;
#endif
    GORT_DEFER(note, (void *)letter);
    fn(NULL);
}
