/* calls.c: the functions of gort.h as the program sees them. Each is a step around the real one.
 * calls.cmake lists them, and leaves out those that are written out below. */
#include "calls.h"

#include <gort.h>

#include <stdarg.h>
#include <stdio.h>

#define SITE __builtin_return_address(0)
/* Only a whole number is shown in a report. */
#define RESULT(value) \
    _Generic((value), int : (value), long : (value), bool : (value), default : NO_RESULT)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REAL(name, real) extern __typeof__(name) real;

#define FUNCTION(type, name, real, parameters, arguments, object)   \
    type name parameters {                                          \
        uintptr_t about = object;                                   \
        gort__sim_call_begin(__func__, about, SITE);                \
        type outcome = real arguments;                              \
        gort__sim_call_end(__func__, about, SITE, RESULT(outcome)); \
        return outcome;                                             \
    }

#define PROCEDURE(name, real, parameters, arguments, object)  \
    void name parameters {                                    \
        uintptr_t about = object;                             \
        gort__sim_call_begin(__func__, about, SITE);          \
        real arguments;                                       \
        gort__sim_call_end(__func__, about, SITE, NO_RESULT); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#include "every_call.h"

/* ---- Those that do not return ---- */

void gort_main(int (*fn)(int argc, char **argv), int argc, char **argv) {
    gort__real_main(fn, argc, argv);
    __builtin_unreachable();
}

void gort_exit(void) {
    gort__sim_call_begin(__func__, OBJECT_NONE, SITE);
    gort__real_exit();
    __builtin_unreachable();
}

/* ---- Those with variable arguments ---- */

void gort_panic(const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    gort__sim_call_begin(__func__, OBJECT_PRIVATE, SITE);
    gort__real_panic("%s", message);
    __builtin_unreachable();
}

int gort_printf(gort_fd fd, gort_time deadline, const char *format, ...) {
    gort__sim_call_begin(__func__, (uintptr_t)fd, SITE);
    va_list arguments;
    va_start(arguments, format);
    int result = gort__real_vprintf(fd, deadline, format, arguments);
    va_end(arguments);
    gort__sim_call_end(__func__, (uintptr_t)fd, SITE, result);
    return result;
}

/* ---- Keys, which outlast a run ---- */

int gort_key_new(gort_key *key, gort_fn destructor) {
    gort__sim_call_begin(__func__, OBJECT_PRIVATE, SITE);
    int error = gort__sim_key_new(key, destructor, SITE);
    gort__sim_call_end(__func__, OBJECT_PRIVATE, SITE, error);
    return error;
}

int gort_key_free(gort_key key) {
    gort__sim_call_begin(__func__, OBJECT_PRIVATE, SITE);
    gort__sim_key_forget(key);
    int error = gort__real_key_free(key);
    gort__sim_call_end(__func__, OBJECT_PRIVATE, SITE, error);
    return error;
}

/* ---- Those that let the program set a socket's options, of which a simulated one has none ---- */

struct preparation {
    gort_socket_fn prepare;
    void *arg;
};

static int prepare_in_vain(int os_fd, const gort_addr *addr, void *arg) {
    const struct preparation *own = arg;
    int error = own->prepare ? own->prepare(os_fd, addr, own->arg) : 0;
    return error == -EBADF ? 0 : error;
}

gort_fd gort_listen_with(const char *network, const char *address, gort_socket_fn prepare,
                         void *arg) {
    gort__sim_call_begin(__func__, OBJECT_NONE, SITE);
    gort_fd fd = gort__real_listen_with(network, address, prepare_in_vain,
                                        &(struct preparation){prepare, arg});
    gort__sim_call_end(__func__, OBJECT_NONE, SITE, fd);
    return fd;
}

gort_fd gort_dial_with(const char *network, const char *address, gort_socket_fn prepare, void *arg,
                       gort_time deadline) {
    gort__sim_call_begin(__func__, OBJECT_NONE, SITE);
    gort_fd fd = gort__real_dial_with(network, address, prepare_in_vain,
                                      &(struct preparation){prepare, arg}, deadline);
    gort__sim_call_end(__func__, OBJECT_NONE, SITE, fd);
    return fd;
}
