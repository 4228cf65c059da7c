/* report.h: messages for people. All of it is safe anywhere, and a warning never waits.
 *
 * The formats understood are %s %.*s %c %d %u %x %p and %%, with l or z before d, u or x. */
#ifndef GORT_BASE_REPORT_H
#define GORT_BASE_REPORT_H

#include <stdarg.h>
#include <stddef.h>

#include "base/compiler.h"

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Like snprintf, but returns the length of what fitted. `size` is at least 1. */
PRINTF_LIKE(3) size_t gort__format(char *buffer, size_t size, const char *format, ...);
size_t gort__vformat(char *buffer, size_t size, const char *format, va_list arguments);

/* Writes "gort: MESSAGE" as one line of standard error. */
PRINTF_LIKE(1) void gort__warn(const char *format, ...);
/* The program has broken a rule, and cannot even panic. Exits with 2. */
NORETURN PRINTF_LIKE(1) void gort__fatal(const char *format, ...);
/* The runtime has broken a rule of its own. Aborts. */
NORETURN __attribute__((cold)) void gort__bug(const char *what, const char *file, int line);

#ifndef GORT_CHECKS
#define GORT_CHECKS 0
#endif

#define GORT_CHECK(condition, what) \
    (likely(condition) ? (void)0 : gort__bug(what, __FILE__, __LINE__))
/* Checked only in builds with GORT_CHECKS. */
#define GORT_ASSERT(condition) GORT_CHECK(!GORT_CHECKS || (condition), #condition)

#endif
