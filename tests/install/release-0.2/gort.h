/* gort.h as released in 0.2.0, without its comments. It never changes. */
/* clang-format off */
#ifndef GORT_H
#define GORT_H
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>
#if __has_attribute(__noplt__)
#define GORT__API __attribute__((__noplt__))
#else
#define GORT__API
#endif
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
#define GORT_VERSION_MAJOR 0
#define GORT_VERSION_MINOR 2
#define GORT_VERSION_PATCH 0
#define GORT_VERSION "0.2.0"
typedef void (*gort_fn)(void *arg);
typedef struct gort_chan gort_chan;
typedef struct gort_ctx gort_ctx;
GORT__API int *gort_errno_location(void);
#undef errno
#define errno (*gort_errno_location())
typedef int64_t gort_duration;
#define GORT_MICROSECOND INT64_C(1000)
#define GORT_MILLISECOND INT64_C(1000000)
#define GORT_SECOND INT64_C(1000000000)
typedef struct gort_time {
    int64_t ns;
} gort_time;
#ifdef __cplusplus
#define GORT_TIME(ns) (gort_time{ns})
#else
#define GORT_TIME(ns) ((gort_time){ns})
#endif
#define GORT_NO_WAIT GORT_TIME(INT64_MIN)
#define GORT_FOREVER GORT_TIME(INT64_MAX)
GORT__API gort_time gort_now(void);
GORT__API gort_time gort_after(gort_duration d);
GORT__API gort_duration gort_since(gort_time t);
GORT__API int gort_sleep(gort_duration d);
typedef struct gort_timer gort_timer;
GORT__API gort_timer *gort_timer_new(gort_duration first, gort_duration period);
GORT__API gort_timer *gort_timer_new_func(gort_duration first, gort_fn fn, void *arg);
GORT__API gort_chan *gort_timer_chan(gort_timer *t);
GORT__API bool gort_timer_stop(gort_timer *t);
GORT__API bool gort_timer_reset(gort_timer *t, gort_duration first);
GORT__API void gort_timer_free(gort_timer *t);
GORT__API __attribute__((__noreturn__)) void gort_main(int (*fn)(int argc, char **argv), int argc,
                                                       char **argv);
GORT__API int gort_runtime_stop(gort_time deadline);
GORT__API int gort_maxprocs(void);
GORT__API int gort_set_maxprocs(int n);
GORT__API int gort_set_max_threads(int n);
#define GORT_PRIVATE_STACK 1u
typedef struct gort_attr {
    const char *name;
    size_t stack_limit;
    size_t arg_size;
    gort_ctx *ctx;
    uint64_t flags;
    uint64_t reserved[3];
} gort_attr;
GORT__API int gort_go(gort_fn fn, void *arg);
GORT__API int gort_go_copy(gort_fn fn, const void *arg, size_t size);
GORT__API int gort_go_with(const gort_attr *attr, gort_fn fn, void *arg);
GORT__API void gort_yield(void);
GORT__API void gort_checkpoint(void);
GORT__API void gort_prologue_check(void);
GORT__API __attribute__((__noreturn__)) void gort_exit(void);
GORT__API uint64_t gort_id(void);
GORT__API void gort_lock_thread(void);
GORT__API void gort_unlock_thread(void);
GORT__API void gort_syscall_enter(void);
GORT__API void gort_syscall_exit(void);
GORT__API int gort_grow_stack(size_t room, gort_fn fn, void *arg);
typedef uint32_t gort_key;
GORT__API int gort_key_new(gort_key *key, gort_fn destructor);
GORT__API int gort_key_set(gort_key key, void *value);
GORT__API void *gort_key_get(gort_key key);
#define GORT_DEFER(...) GORT__DEFER(GORT__JOIN(gort__deferred_, __COUNTER__), __VA_ARGS__)
#define GORT_DEFER_CLOSE(fd) GORT_DEFER(GORT__CLOSER(fd), gort__fd_to_pointer(fd))
#define GORT_DEFER_UNLOCK(mutex) GORT_DEFER(GORT__UNLOCKER(mutex), mutex)
#define GORT_DEFER_DONE(wg) GORT_DEFER(GORT__FINISHER(wg), wg)
#define GORT_DEFER_RELEASE(object) GORT_DEFER(GORT__RELEASER(object), object)
typedef struct gort_defer {
    struct gort_defer *previous;
    gort_fn fn;
    void *arg;
} gort_defer;
GORT__API gort_defer gort_defer_begin(gort_defer *self, gort_fn fn, void *arg);
GORT__API void gort_defer_end(gort_defer *self);
GORT__API __attribute__((__noreturn__, __format__(__printf__, 1, 2))) void
gort_panic(const char *format, ...);
GORT__API bool gort_recover(gort_fn fn, void *arg, char *message, size_t message_size);
GORT__API gort_chan *gort_chan_new(size_t elem_size, size_t capacity);
GORT__API gort_chan *gort_chan_new_with(size_t elem_size, size_t capacity, gort_fn drop);
GORT__API gort_chan *gort_chan_retain(gort_chan *ch);
GORT__API void gort_chan_release(gort_chan *ch);
GORT__API int gort_chan_send(gort_chan *ch, const void *elem);
GORT__API int gort_chan_recv(gort_chan *ch, void *elem);
GORT__API int gort_chan_send_until(gort_chan *ch, const void *elem, gort_time deadline);
GORT__API int gort_chan_recv_until(gort_chan *ch, void *elem, gort_time deadline);
GORT__API int gort_chan_send_sized(gort_chan *ch, const void *elem, size_t size);
GORT__API int gort_chan_recv_sized(gort_chan *ch, void *elem, size_t size);
#define GORT_SEND(ch, ...) gort_chan_send_sized((ch), (__VA_ARGS__), sizeof *(__VA_ARGS__))
#define GORT_RECV(ch, ...) gort_chan_recv_sized((ch), (__VA_ARGS__), sizeof *(__VA_ARGS__))
GORT__API int gort_chan_close(gort_chan *ch);
GORT__API size_t gort_chan_len(const gort_chan *ch);
GORT__API size_t gort_chan_cap(const gort_chan *ch);
GORT__API int gort_chan_os_fd(gort_chan *ch);
enum { GORT_OP_RECV = 1, GORT_OP_SEND };
typedef struct gort_case {
    gort_chan *chan;
    void *elem;
    int op;
    int result;
} gort_case;
GORT__API gort_chan *gort_chan_sized(gort_chan *ch, size_t size);
#define GORT_ON_RECV(ch, ...) GORT__SIZED_CASE(GORT_CASE_RECV, ch, (__VA_ARGS__))
#define GORT_ON_SEND(ch, ...) GORT__SIZED_CASE(GORT_CASE_SEND, ch, (__VA_ARGS__))
#define GORT_CASE_RECV(ch, elem) \
    { (ch), (elem), GORT_OP_RECV, 0 }
#define GORT_CASE_SEND(ch, elem) \
    { (ch), (void *)GORT__BYTES(elem), GORT_OP_SEND, 0 }
GORT__API int gort_select(gort_case *cases, size_t n, gort_time deadline);
typedef struct gort_waitgroup {
    uint64_t opaque[2];
} gort_waitgroup;
typedef struct gort_mutex {
    uint64_t opaque[1];
} gort_mutex;
typedef struct gort_rwmutex {
    uint64_t opaque[4];
} gort_rwmutex;
typedef struct gort_cond {
    uint64_t opaque[4];
} gort_cond;
typedef struct gort_once {
    uint64_t opaque[2];
} gort_once;
GORT__API void gort_waitgroup_add(gort_waitgroup *wg, int delta);
GORT__API void gort_waitgroup_done(gort_waitgroup *wg);
GORT__API void gort_waitgroup_wait(gort_waitgroup *wg);
GORT__API int gort_waitgroup_wait_until(gort_waitgroup *wg, gort_time deadline);
GORT__API int gort_waitgroup_go(gort_waitgroup *wg, gort_fn fn, void *arg);
GORT__API void gort_mutex_lock(gort_mutex *m);
GORT__API bool gort_mutex_trylock(gort_mutex *m);
GORT__API void gort_mutex_unlock(gort_mutex *m);
GORT__API void gort_rwmutex_lock(gort_rwmutex *m);
GORT__API void gort_rwmutex_unlock(gort_rwmutex *m);
GORT__API void gort_rwmutex_rlock(gort_rwmutex *m);
GORT__API void gort_rwmutex_runlock(gort_rwmutex *m);
GORT__API int gort_cond_wait(gort_cond *c, gort_mutex *m, gort_time deadline);
GORT__API void gort_cond_signal(gort_cond *c);
GORT__API void gort_cond_broadcast(gort_cond *c);
GORT__API void gort_once_do(gort_once *o, gort_fn fn, void *arg);
typedef struct gort_sema gort_sema;
GORT__API gort_sema *gort_sema_new(size_t units);
GORT__API int gort_sema_acquire(gort_sema *s, size_t n, gort_time deadline);
GORT__API void gort_sema_release(gort_sema *s, size_t n);
GORT__API void gort_sema_free(gort_sema *s);
GORT__API gort_ctx *gort_ctx_new(gort_ctx *parent, gort_time deadline);
GORT__API gort_ctx *gort_ctx_retain(gort_ctx *ctx);
GORT__API void gort_ctx_release(gort_ctx *ctx);
GORT__API void gort_ctx_cancel(gort_ctx *ctx);
GORT__API int gort_ctx_error(const gort_ctx *ctx);
GORT__API gort_time gort_ctx_deadline(const gort_ctx *ctx);
GORT__API gort_chan *gort_ctx_done(gort_ctx *ctx);
GORT__API gort_ctx *gort_ctx_current(void);
GORT__API gort_ctx *gort_ctx_swap(gort_ctx *ctx);
#define GORT_WITH_DEADLINE(...) GORT__SCOPE(gort_ctx_current(), __VA_ARGS__)
#define GORT_SHIELD(...) GORT__SCOPE(NULL, __VA_ARGS__)
#define GORT_WITH_CONTEXT(...) GORT__SCOPE((__VA_ARGS__), GORT_FOREVER)
GORT__API void *gort_scope_begin(gort_ctx *parent, gort_time deadline);
GORT__API void gort_scope_end(void *scope);
typedef struct gort_hook gort_hook;
GORT__API gort_hook *gort_ctx_on_cancel(gort_ctx *ctx, gort_fn fn, void *arg);
GORT__API bool gort_hook_free(gort_hook *hook);
GORT__API int gort_call_cancellable(gort_fn fn, void *arg);
GORT__API int gort_call_on_thread_stack(gort_fn fn, void *arg);
typedef struct gort_group gort_group;
typedef int (*gort_group_fn)(void *arg);
GORT__API gort_group *gort_group_new(gort_ctx *parent, size_t limit);
GORT__API gort_ctx *gort_group_ctx(gort_group *g);
GORT__API int gort_group_go(gort_group *g, gort_group_fn fn, void *arg);
GORT__API int gort_group_go_with(gort_group *g, const gort_attr *attr, gort_group_fn fn, void *arg,
                                 gort_time deadline);
GORT__API int gort_group_wait_until(gort_group *g, gort_time deadline);
GORT__API int gort_group_join(gort_group *g);
typedef int64_t gort_fd;
typedef struct gort_addr {
    struct sockaddr_storage storage;
    socklen_t size;
} gort_addr;
enum { GORT_READABLE = 1, GORT_WRITABLE = 2 };
GORT__API gort_fd gort_listen(const char *network, const char *address);
GORT__API gort_fd gort_accept(gort_fd listener, gort_time deadline);
GORT__API gort_fd gort_dial(const char *network, const char *address, gort_time deadline);
typedef int (*gort_socket_fn)(int os_fd, const gort_addr *addr, void *arg);
GORT__API gort_fd gort_listen_with(const char *network, const char *address, gort_socket_fn prepare,
                                   void *arg);
GORT__API gort_fd gort_dial_with(const char *network, const char *address, gort_socket_fn prepare,
                                 void *arg, gort_time deadline);
GORT__API gort_fd gort_fd_adopt(int os_fd);
GORT__API int gort_fd_os(gort_fd fd);
GORT__API int gort_fd_wait(gort_fd fd, int events, gort_time deadline);
GORT__API ssize_t gort_read(gort_fd fd, void *buf, size_t size, gort_time deadline);
GORT__API int gort_write(gort_fd fd, const void *buf, size_t size, size_t *written,
                         gort_time deadline);
GORT__API int gort_writev(gort_fd fd, const struct iovec *iov, int n, size_t *written,
                          gort_time deadline);
GORT__API ssize_t gort_recvfrom(gort_fd fd, void *buf, size_t size, gort_addr *from,
                                gort_time deadline);
GORT__API int gort_sendto(gort_fd fd, const void *buf, size_t size, const gort_addr *to,
                          gort_time deadline);
GORT__API int gort_close_write(gort_fd fd);
GORT__API int gort_set_linger(gort_fd fd, gort_duration patience);
GORT__API int gort_close(gort_fd fd);
GORT__API int gort_local_addr(gort_fd fd, gort_addr *out);
GORT__API int gort_peer_addr(gort_fd fd, gort_addr *out);
GORT__API int gort_addr_format(const gort_addr *addr, char *buf, size_t size);
GORT__API int gort_os_fd_wait(int os_fd, int events, gort_time deadline);
GORT__API int gort_poll(struct pollfd *fds, size_t n, gort_time deadline);
GORT__API int gort_signal_notify(gort_chan *ch, int signo);
GORT__API int gort_signal_stop(gort_chan *ch);
typedef struct gort_reader gort_reader;
typedef ssize_t (*gort_read_fn)(void *source, void *buf, size_t size, gort_time deadline);
GORT__API gort_reader *gort_reader_new(gort_fd fd, size_t limit);
GORT__API gort_reader *gort_reader_new_with(gort_read_fn read, void *source, size_t limit);
GORT__API ssize_t gort_reader_until(gort_reader *r, int delimiter, const char **piece,
                                    gort_time deadline);
GORT__API ssize_t gort_reader_take(gort_reader *r, size_t size, const char **piece,
                                   gort_time deadline);
GORT__API ssize_t gort_reader_peek(gort_reader *r, size_t size, const char **piece,
                                   gort_time deadline);
GORT__API void gort_reader_free(gort_reader *r);
GORT__API __attribute__((__format__(__printf__, 3, 4))) int
gort_printf(gort_fd fd, gort_time deadline, const char *format, ...);
GORT__API __attribute__((__format__(__printf__, 3, 0))) int
gort_vprintf(gort_fd fd, gort_time deadline, const char *format, va_list arguments);
GORT__API int gort_sendfile(gort_fd fd, int file, off_t offset, size_t size, size_t *written,
                            gort_time deadline);
typedef struct gort_command {
    const char *const *argv;
    const char *const *env;
    const char *dir;
    const void *input;
    size_t input_size;
    size_t output_limit;
    gort_duration grace;
    uint64_t reserved[4];
} gort_command;
typedef struct gort_output {
    int status;
    char *out, *err;
    size_t out_size, err_size;
    uint64_t reserved[4];
} gort_output;
GORT__API int gort_run(const gort_command *command, gort_output *output, gort_time deadline);
GORT__API void gort_output_free(gort_output *output);
typedef struct gort_process gort_process;
GORT__API int gort_process_start(gort_process **process, const gort_command *command, gort_fd *in,
                                 gort_fd *out, gort_fd *err, gort_time deadline);
GORT__API pid_t gort_process_id(const gort_process *p);
GORT__API int gort_process_signal(gort_process *p, int signo);
GORT__API int gort_process_wait(gort_process *p, int *status, gort_time deadline);
GORT__API int gort_process_stop(gort_process *p, int *status);
GORT__API void gort_process_free(gort_process *p);
enum { GORT_WAIT_BUCKETS = 26 };
typedef struct gort_stats {
    uint64_t goroutines;
    uint64_t threads;
    uint64_t spawns;
    uint64_t switches;
    uint64_t steals;
    uint64_t preemptions;
    uint64_t handoffs;
    uint64_t goroutines_running;
    uint64_t goroutines_runnable;
    uint64_t goroutines_in_calls;
    uint64_t goroutines_waiting;
    uint64_t threads_running;
    uint64_t threads_in_calls;
    uint64_t threads_preempted;
    uint64_t threads_locked;
    uint64_t threads_idle;
    uint64_t threads_own;
    uint64_t thread_limit;
    uint64_t thread_limit_ns;
    uint64_t stack_reserved;
    uint64_t stack_resident;
    uint64_t waits[GORT_WAIT_BUCKETS];
    uint64_t waits_ns;
} gort_stats;
GORT__API void gort_read_stats(gort_stats *out, size_t size);
GORT__API int gort_dump(int os_fd);
GORT__API int gort_report_crashes(void);
GORT__API int gort_trace_start(const char *path);
GORT__API int gort_trace_stop(void);
GORT__API int gort_flight_start(gort_duration window, const char *crash_path);
GORT__API int gort_flight_write(const char *path);
GORT__API int gort_flight_stop(void);
enum { GORT_PROFILE_CPU = 1, GORT_PROFILE_BLOCK, GORT_PROFILE_MUTEX, GORT_PROFILE_GOROUTINE };
GORT__API int gort_profile_start(int kind, const char *path);
GORT__API int gort_profile_stop(int kind);
GORT__API int gort_set_label(const char *key, const char *value);
GORT__API int gort_stop_world(void);
GORT__API void gort_start_world(void);
typedef void (*gort_scan_fn)(uint64_t id, const void *lo, const void *hi, void *arg);
GORT__API int gort_scan_stacks(gort_scan_fn visit, void *arg);
#pragma GCC visibility pop
#undef GORT__API
#define GORT__PASTE(a, b) a##b
#define GORT__JOIN(a, b) GORT__PASTE(a, b)
#define GORT__DEFER(name, ...)                                                 \
    __attribute__((__cleanup__(gort_defer_end), __unused__)) gort_defer name = \
        gort_defer_begin(&(name), __VA_ARGS__)
#define GORT__SIZED_CASE(make, ch, ptr) make(gort_chan_sized((ch), sizeof *(ptr)), GORT__BYTES(ptr))
#define GORT__SCOPE(...) GORT_DEFER(gort_scope_end, gort_scope_begin(__VA_ARGS__))
#ifdef __cplusplus
#define GORT__CAST(type, value) reinterpret_cast<type>(value)
#else
#define GORT__CAST(type, value) ((type)(value))
#endif
#define GORT__ADAPTER(name, call, type)                              \
    __attribute__((__unused__)) static inline void name(void *arg) { \
        (void)call(GORT__CAST(type, arg));                           \
    }
GORT__ADAPTER(gort__deferred_close, gort_close, intptr_t)
GORT__ADAPTER(gort__deferred_mutex_unlock, gort_mutex_unlock, gort_mutex *)
GORT__ADAPTER(gort__deferred_rwmutex_unlock, gort_rwmutex_unlock, gort_rwmutex *)
GORT__ADAPTER(gort__deferred_done, gort_waitgroup_done, gort_waitgroup *)
GORT__ADAPTER(gort__deferred_chan_release, gort_chan_release, gort_chan *)
GORT__ADAPTER(gort__deferred_ctx_release, gort_ctx_release, gort_ctx *)
__attribute__((__unused__)) static inline void *gort__fd_to_pointer(gort_fd fd) {
    return GORT__CAST(void *, fd);
}
#undef GORT__ADAPTER
#undef GORT__CAST
#ifdef __cplusplus
}
extern "C++" {
template <typename T> gort_fn gort__closer(T) = delete;
#define GORT__OVERLOAD(name, type, adapter)                        \
    __attribute__((__unused__)) static inline gort_fn name(type) { \
        return adapter;                                            \
    }
GORT__OVERLOAD(gort__closer, gort_fd, gort__deferred_close)
GORT__OVERLOAD(gort__unlocker, gort_mutex *, gort__deferred_mutex_unlock)
GORT__OVERLOAD(gort__unlocker, gort_rwmutex *, gort__deferred_rwmutex_unlock)
GORT__OVERLOAD(gort__finisher, gort_waitgroup *, gort__deferred_done)
GORT__OVERLOAD(gort__releaser, gort_chan *, gort__deferred_chan_release)
GORT__OVERLOAD(gort__releaser, gort_ctx *, gort__deferred_ctx_release)
#undef GORT__OVERLOAD
}
#define GORT__CLOSER(x) gort__closer(true ? 0 : (x))
#define GORT__UNLOCKER(x) gort__unlocker(true ? nullptr : (x))
#define GORT__FINISHER(x) gort__finisher(true ? nullptr : (x))
#define GORT__RELEASER(x) gort__releaser(true ? nullptr : (x))
#else
#define GORT__CLOSER(x) _Generic((x), gort_fd: gort__deferred_close)
#define GORT__UNLOCKER(x) _Generic((x), gort_mutex *: gort__deferred_mutex_unlock, \
                                        gort_rwmutex *: gort__deferred_rwmutex_unlock)
#define GORT__FINISHER(x) _Generic((x), gort_waitgroup *: gort__deferred_done)
#define GORT__RELEASER(x) _Generic((x), gort_chan *: gort__deferred_chan_release, \
                                        gort_ctx *: gort__deferred_ctx_release)
#endif
#ifdef __cplusplus
extern "C++" {
template <bool> struct gort__only_if {};
template <> struct gort__only_if<true> { typedef int type; };
template <typename T, size_t>
struct gort__owner
    : gort__only_if<!__is_trivially_copyable(T) && !__is_trivially_constructible(T, const T &)> {};
#define GORT__WARNING \
    "the type is not trivially copyable, and gort would copy its bytes: see gort.hpp"
#if !defined(__clang__)
__attribute__((__warning__(GORT__WARNING), __noipa__))
#endif
inline void
gort__copies_an_owner() {
}
#define GORT__INLINE __attribute__((__always_inline__)) inline
#define GORT__FOR_OWNER                                                 \
    template <typename T, typename gort__owner<T, sizeof(T)>::type = 0> \
    __attribute__((__deprecated__(GORT__WARNING))) GORT__INLINE
#define GORT__GUARD_2(name, A, B)                          \
    GORT__INLINE int gort__as_##name(A a, B b) {           \
        return gort_##name(a, b);                          \
    }                                                      \
    GORT__FOR_OWNER int gort__as_##name(A a, T *b) {       \
        return gort__copies_an_owner(), gort_##name(a, b); \
    }
#define GORT__GUARD_3(name, A, B, C)                          \
    GORT__INLINE int gort__as_##name(A a, B b, C c) {         \
        return gort_##name(a, b, c);                          \
    }                                                         \
    GORT__FOR_OWNER int gort__as_##name(A a, T *b, C c) {     \
        return gort__copies_an_owner(), gort_##name(a, b, c); \
    }
GORT__GUARD_2(chan_send, gort_chan *, const void *)
GORT__GUARD_2(chan_recv, gort_chan *, void *)
GORT__GUARD_3(chan_send_until, gort_chan *, const void *, gort_time)
GORT__GUARD_3(chan_recv_until, gort_chan *, void *, gort_time)
GORT__GUARD_3(chan_send_sized, gort_chan *, const void *, size_t)
GORT__GUARD_3(chan_recv_sized, gort_chan *, void *, size_t)
GORT__GUARD_3(go_copy, gort_fn, const void *, size_t)
template <typename T> constexpr T gort__as_bytes(T elem) {
    return elem;
}
GORT__FOR_OWNER T *gort__as_bytes(T *elem) {
    return gort__copies_an_owner(), elem;
}
#undef GORT__GUARD_2
#undef GORT__GUARD_3
#undef GORT__INLINE
#undef GORT__FOR_OWNER
#undef GORT__WARNING
}
#define gort_chan_send(...) gort__as_chan_send(__VA_ARGS__)
#define gort_chan_recv(...) gort__as_chan_recv(__VA_ARGS__)
#define gort_chan_send_until(...) gort__as_chan_send_until(__VA_ARGS__)
#define gort_chan_recv_until(...) gort__as_chan_recv_until(__VA_ARGS__)
#define gort_chan_send_sized(...) gort__as_chan_send_sized(__VA_ARGS__)
#define gort_chan_recv_sized(...) gort__as_chan_recv_sized(__VA_ARGS__)
#define gort_go_copy(...) gort__as_go_copy(__VA_ARGS__)
#define GORT__BYTES(elem) gort__as_bytes(elem)
#else
#define GORT__BYTES(elem) (elem)
#endif
#endif
