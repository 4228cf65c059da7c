/* calls.c: the functions of gort.h as the program sees them. Each is a step around the real one.
 * every_call.h lists them. */
#include "calls.h"

#include <gort.h>

#include <stdarg.h>
#include <stdio.h>

#define SITE __builtin_return_address(0)
/* Only a whole number is shown in a report. */
#define RESULT(value) \
    _Generic((value), int : (value), long : (value), bool : (value), default : NO_RESULT)

/* Parameters a, b, ... of the given types, and the same as arguments. */
#define PARAMETERS_0() void
#define PARAMETERS_1(A) A a
#define PARAMETERS_2(A, B) A a, B b
#define PARAMETERS_3(A, B, C) A a, B b, C c
#define PARAMETERS_4(A, B, C, D) A a, B b, C c, D d
#define PARAMETERS_5(A, B, C, D, E) A a, B b, C c, D d, E e
#define PARAMETERS_6(A, B, C, D, E, F) A a, B b, C c, D d, E e, F f
#define PARAMETERS_7(A, B, C, D, E, F, G) A a, B b, C c, D d, E e, F f, G g
#define PICK(_0, _1, _2, _3, _4, _5, _6, _7, chosen, ...) chosen
#define PARAMETERS(name, ...)                                                         \
    PICK(name, ##__VA_ARGS__, PARAMETERS_7, PARAMETERS_6, PARAMETERS_5, PARAMETERS_4, \
         PARAMETERS_3, PARAMETERS_2, PARAMETERS_1, PARAMETERS_0, )                    \
    (__VA_ARGS__)
#define ARGUMENTS(...)                                                                          \
    PICK(__VA_ARGS__, (a, b, c, d, e, f, g), (a, b, c, d, e, f), (a, b, c, d, e), (a, b, c, d), \
         (a, b, c), (a, b), (a), (), )

#define ON_FIRST _Generic(a, gort_fd : gort__sim_fd_object((gort_fd)a), default : (uintptr_t)a)
#define ON_ANY OBJECT_ANY
#define SPAWNS OBJECT_SPAWN
#define PRIVATE OBJECT_PRIVATE
#define QUIET OBJECT_QUIET
#define PLAIN OBJECT_NONE

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define BY_HAND(name) extern __typeof__(gort_##name) gort__real_##name;

#define FUNCTION(kind, result, name, ...)                                  \
    BY_HAND(name)                                                          \
    result gort_##name(PARAMETERS(name, ##__VA_ARGS__)) {                  \
        gort__sim_call_begin(__func__, kind, SITE);                        \
        result outcome = gort__real_##name ARGUMENTS(name, ##__VA_ARGS__); \
        gort__sim_call_end(__func__, kind, SITE, RESULT(outcome));         \
        return outcome;                                                    \
    }

#define PROCEDURE(kind, name, ...)                           \
    BY_HAND(name)                                            \
    void gort_##name(PARAMETERS(name, ##__VA_ARGS__)) {      \
        gort__sim_call_begin(__func__, kind, SITE);          \
        gort__real_##name ARGUMENTS(name, ##__VA_ARGS__);    \
        gort__sim_call_end(__func__, kind, SITE, NO_RESULT); \
    }

#define UNSEEN(result, name, ...)                                \
    BY_HAND(name)                                                \
    result gort_##name(PARAMETERS(name, ##__VA_ARGS__)) {        \
        return gort__real_##name ARGUMENTS(name, ##__VA_ARGS__); \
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
    gort__sim_call_begin(__func__, gort__sim_fd_object(fd), SITE);
    va_list arguments;
    va_start(arguments, format);
    int result = gort__real_vprintf(fd, deadline, format, arguments);
    va_end(arguments);
    gort__sim_call_end(__func__, gort__sim_fd_object(fd), SITE, result);
    return result;
}

/* ---- Writers. One to a real file is a log, which must outlast a run and add no steps to it. So it
 * has no buffer and no goroutine, and its handle is only the gort_fd, made odd. ---- */

static bool is_log(const gort_writer *w) {
    return (uintptr_t)w & 1;
}

static gort_fd fd_of(const gort_writer *log) {
    return (gort_fd)((uintptr_t)log >> 1);
}

gort_writer *gort_writer_new(gort_fd fd, size_t limit) {
    if (gort__sim_fd_object(fd) == OBJECT_QUIET) {
        return (gort_writer *)((uintptr_t)fd << 1 | 1);
    }
    gort__sim_call_begin(__func__, OBJECT_PRIVATE, SITE);
    return gort__real_writer_new(fd, limit);
}

#define WRITER_STEP(on_log, otherwise)                                 \
    ({                                                                 \
        uintptr_t object = is_log(w) ? OBJECT_QUIET : (uintptr_t)w;    \
        gort__sim_call_begin(__func__, object, SITE);                  \
        int outcome = object == OBJECT_QUIET ? (on_log) : (otherwise); \
        gort__sim_call_end(__func__, object, SITE, outcome);           \
        outcome;                                                       \
    })

int gort_writer_write(gort_writer *w, const void *buf, size_t size, gort_time deadline) {
    return WRITER_STEP(gort__real_write(fd_of(w), buf, size, NULL, deadline),
                       gort__real_writer_write(w, buf, size, deadline));
}

int gort_writer_writev(gort_writer *w, const struct iovec *iov, int n, gort_time deadline) {
    return WRITER_STEP(gort__real_writev(fd_of(w), iov, n, NULL, deadline),
                       gort__real_writer_writev(w, iov, n, deadline));
}

int gort_writer_vprintf(gort_writer *w, gort_time deadline, const char *format, va_list arguments) {
    return WRITER_STEP(gort__real_vprintf(fd_of(w), deadline, format, arguments),
                       gort__real_writer_vprintf(w, deadline, format, arguments));
}

int gort_writer_printf(gort_writer *w, gort_time deadline, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int result = WRITER_STEP(gort__real_vprintf(fd_of(w), deadline, format, arguments),
                             gort__real_writer_vprintf(w, deadline, format, arguments));
    va_end(arguments);
    return result;
}

int gort_writer_flush(gort_writer *w, gort_time deadline) {
    return WRITER_STEP(0, gort__real_writer_flush(w, deadline));
}

int gort_writer_close(gort_writer *w, gort_time deadline) {
    return WRITER_STEP(0, gort__real_writer_close(w, deadline));
}

void gort_writer_free(gort_writer *w) {
    (void)WRITER_STEP(0, (gort__real_writer_free(w), 0));
}

/* ---- Those that the program knows by the names of their macros ---- */

int gort_chan_send_fitting(gort_chan *ch, const void *elem, size_t room, size_t unit) {
    gort__sim_call_begin("gort_chan_send", (uintptr_t)ch, SITE);
    int result = gort__real_chan_send_fitting(ch, elem, room, unit);
    gort__sim_call_end("gort_chan_send", (uintptr_t)ch, SITE, result);
    return result;
}

int gort_chan_recv_fitting(gort_chan *ch, void *elem, size_t room, size_t unit) {
    gort__sim_call_begin("gort_chan_recv", (uintptr_t)ch, SITE);
    int result = gort__real_chan_recv_fitting(ch, elem, room, unit);
    gort__sim_call_end("gort_chan_recv", (uintptr_t)ch, SITE, result);
    return result;
}

/* The calls that a crashed host was making never end, and closing would wait for them. */
int gort_close(gort_fd fd) {
    gort__sim_call_begin(__func__, gort__sim_fd_object(fd), SITE);
    int error = gort__sim_fd_is_lost(fd) ? -EBADF : gort__real_close(fd);
    gort__sim_call_end(__func__, gort__sim_fd_object(fd), SITE, error);
    return error;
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
