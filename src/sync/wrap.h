/* wrap.h: standing in front of a function of libc's, for those who link to gort.
 *
 * gort's link flags have --wrap=NAME for each name that is given to WRAPPER, as cmake/Wrap.cmake
 * lists them. So calls from the objects of that link come here, and no other library's do. A
 * program's own wrapper of the same name wins.
 *
 * The wrappers cannot be linked without those flags, so they are compiled only under GORT__WRAPS.
 */
#ifndef GORT_SYNC_WRAP_H
#define GORT_SYNC_WRAP_H

/* Declares __real_NAME, and begins the definition of its wrapper. */
#define WRAPPER(type, name, parameters)                                               \
    type __real_##name parameters;                                                    \
    __attribute__((visibility("default"), weak, used)) type __wrap_##name parameters; \
    type __wrap_##name parameters

#endif
